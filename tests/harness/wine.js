// Node loads this first under Wine, whose sockets refuse TCP keep-alive.
require("node:net").Socket.prototype.setKeepAlive = function () {
  return this;
};
const { TCP } = process.binding("tcp_wrap");
TCP.prototype.setKeepAlive = () => 0;
