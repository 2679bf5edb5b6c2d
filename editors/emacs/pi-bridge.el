;;; pi-bridge.el --- Set Eglot up for pi-bridge  -*- lexical-binding: t -*-

;; Package-Requires: ((emacs "30.1"))
;; SPDX-License-Identifier: MIT

;;; Commentary:

;; Load this file, and bind `pi-bridge' to a key.  See docs/emacs.md.
;;
;; All that pi does comes from the server, as code actions and a chat file.
;; This file only fits Eglot to that, and leaves other servers as they are.

;;; Code:

(require 'eglot)
(require 'project)

(defgroup pi-bridge nil
  "The pi coding agent, through Eglot."
  :group 'eglot)

(defcustom pi-bridge-command '("pi-bridge")
  "The server's program and arguments."
  :type '(repeat string))

(defcustom pi-bridge-settings nil
  "The server's settings, such as (:approval \"commands\")."
  :type '(plist))

(defcustom pi-bridge-modes '(prog-mode text-mode conf-mode)
  "The major modes whose buffers pi sees, with those derived from them."
  :type '(repeat symbol))


;;; Starting

(defclass pi-bridge-server (eglot-lsp-server) ()
  :documentation "A connection to pi-bridge.")

(cl-defmethod eglot-initialization-options ((_server pi-bridge-server))
  "Give the server `pi-bridge-settings'."
  (or pi-bridge-settings (make-hash-table)))

(cl-defmethod eglot-client-capabilities ((_server pi-bridge-server))
  "Declare what this file adds to Eglot.  Progress is shown in the chat."
  (let ((eglot-report-progress nil))
    (plist-put (cl-call-next-method) :experimental '(:pi (:chatFile t :save t :lfOnly t)))))

(defvar pi-bridge--choosing nil
  "Non-nil while `pi-bridge' runs.")

(defvar pi-bridge--chosen-at nil
  "What `num-input-keys' was when `pi-bridge' last ended.")

;;;###autoload
(defun pi-bridge ()
  "Offer pi's code actions here, and start pi-bridge first if need be."
  (interactive)
  (let ((server (eglot-current-server)))
    (unless (cl-typep server 'pi-bridge-server)
      (pi-bridge--start server)))
  (let ((completion-ignore-case t)
        (completion-styles (cons 'substring completion-styles))
        (read-minibuffer-restore-windows nil) ; A chat may come meanwhile.
        (pi-bridge--choosing t))
    (minibuffer-with-setup-hook (:append #'pi-bridge--list-actions)
      ;; Eglot would take the word at point.  To pi, no region means the line.
      (if (use-region-p)
          (eglot-code-actions (region-beginning) (region-end) nil t)
        (eglot-code-actions (point) (point) nil t))))
  (setq pi-bridge--chosen-at num-input-keys
        deactivate-mark t))

(defun pi-bridge--list-actions ()
  "List the choices, unless a completion package has taken the minibuffer over."
  (when (eq (key-binding "\t") #'minibuffer-complete)
    (minibuffer-completion-help)))

(defun pi-bridge--start (other)
  "Have pi-bridge manage this buffer, in place of the server OTHER, if any."
  (unless (and buffer-file-name (derived-mode-p pi-bridge-modes))
    (user-error "Use pi in a file whose major mode is in `pi-bridge-modes'"))
  (when other
    (unless (y-or-n-p "Eglot runs one server for a buffer.  Shut this one's down, for pi? ")
      (user-error "This buffer keeps its server"))
    (eglot-shutdown other))
  (if (cl-typep (eglot-current-server) 'pi-bridge-server)
      (dolist (buffer (buffer-list))
        (with-current-buffer buffer (eglot--maybe-activate-editing-mode)))
    (let ((modes (cons 'pi-bridge-chat-mode pi-bridge-modes))
          (eglot-sync-connect t))
      (eglot modes (eglot--current-project) 'pi-bridge-server pi-bridge-command
             (mapcar #'symbol-name modes)))))


;;; The chat file

;; A chat file is outside the project.  Left to itself, Eglot would give it to
;; a second server, which knows nothing of the chat.

(defvar pi-bridge--chat-projects nil
  "An alist of the chat files that were shown, and their projects.")

(defun pi-bridge--chat-project (_directory)
  "The project of the chat in the current buffer, if there is one."
  (cdr (assoc buffer-file-name pi-bridge--chat-projects)))

(add-hook 'project-find-functions #'pi-bridge--chat-project)

(define-derived-mode pi-bridge-chat-mode text-mode "pi"
  "A chat with pi.  Type below the last line, and send that with \\[pi-bridge]."
  (setq-local font-lock-defaults '((("^#+ .*" . 'bold)
                                    ("^<!-- pi .*" . 'shadow)
                                    ("^>.*" . 'font-lock-string-face))
                                   t))
  (visual-line-mode)
  (setq-local scroll-conservatively 101)
  ;; The server keeps the chat and the draft, so there is nothing to save.
  (setq-local create-lockfiles nil)
  (auto-save-mode -1)
  (clear-visited-file-modtime)
  (add-hook 'after-change-functions (lambda (&rest _) (restore-buffer-modified-p nil)) nil t))

(defun pi-bridge--show-chat (file project focus)
  "Show the chat FILE of PROJECT.  With FOCUS, select its window."
  (setf (alist-get file pi-bridge--chat-projects nil nil #'equal) project)
  (let* ((buffer (or (get-file-buffer file)
                     (let ((auto-mode-alist '(("" . pi-bridge-chat-mode)))
                           (enable-local-variables nil)) ; The model wrote this text.
                       (find-file-noselect file))))
         (window (display-buffer buffer)))
    (with-selected-window window
      (unless (derived-mode-p 'pi-bridge-chat-mode) ; The user had opened it.
        (pi-bridge-chat-mode))
      (goto-char (point-max))
      (when (eq (char-before) ?\n) (backward-char)))
    (when focus (select-window window))))

(cl-defmethod eglot-handle-request
  ((server pi-bridge-server) (_method (eql window/showDocument)) &key uri takeFocus &allow-other-keys)
  "Show the chat file at URI for SERVER.
Go there if TAKEFOCUS says so, or if the user has pressed no key since asking."
  (run-with-timer 0 nil #'pi-bridge--show-chat (eglot-uri-to-path uri) (eglot--project server)
                  (and (not (active-minibuffer-window))
                       (or (eq takeFocus t) pi-bridge--choosing (eql pi-bridge--chosen-at num-input-keys))))
  '(:success t))

(cl-defmethod eglot-handle-request
  ((_server pi-bridge-server) (_method (eql window/showMessageRequest)) &rest _)
  "Leave questions in the chat file.
Eglot's dialog opens with Allow filled in, under whatever is being typed."
  (jsonrpc-error :code -32601 :message "Questions are answered in the chat"))

(cl-defmethod eglot-handle-notification
  ((_server pi-bridge-server) (_method (eql window/showMessage)) &key message &allow-other-keys)
  "Show MESSAGE as it is."
  (message "%s" message))


;;; Editing and saving

(defun pi-bridge--name-encoding ()
  "Tell the server the encoding of this buffer's file, so that pi keeps to it."
  (when (and (eglot-managed-p) (cl-typep (eglot-current-server) 'pi-bridge-server))
    (jsonrpc-async-request
     (eglot-current-server) :pi/setFileEncoding
     (list :uri (plist-get (eglot--TextDocumentIdentifier) :uri)
           :encoding (symbol-name (or (coding-system-get buffer-file-coding-system :mime-charset) 'utf-8)))
     :success-fn #'ignore :error-fn #'ignore :timeout nil)))

(dolist (hook '(eglot-managed-mode-hook after-revert-hook after-save-hook))
  (add-hook hook #'pi-bridge--name-encoding))

(defun pi-bridge--in-buffer (uri work)
  "Call WORK in the buffer of URI, and fail if that would ask the user anything.
The server hears of changes at once, and not only when Emacs is next idle."
  (with-current-buffer (or (find-buffer-visiting (eglot-uri-to-path uri))
                           (jsonrpc-error "The buffer is closed"))
    (eglot--signal-textDocument/didChange)
    (condition-case failure
        (let ((inhibit-interaction t) (inhibit-message t) (message-log-max nil))
          (funcall work))
      (error (jsonrpc-error "%s" (error-message-string failure))))
    (when (eglot-managed-p)
      (eglot--signal-textDocument/didChange))))

(cl-defmethod eglot-handle-request
  ((_server pi-bridge-server) (_method (eql workspace/applyEdit)) &key edit &allow-other-keys)
  "Make EDIT as one step of undo, with no question: pi has its own approvals."
  (seq-doseq (change (plist-get edit :documentChanges))
    (let ((document (plist-get change :textDocument)))
      (pi-bridge--in-buffer
       (plist-get document :uri)
       (lambda ()
         (undo-boundary)
         (eglot--apply-text-edits (plist-get change :edits) (plist-get document :version) t)
         (undo-boundary)))))
  '(:applied t))

(defun pi-bridge--accept-file (stamp)
  "Take this buffer's file as read, if it has STAMP.  Return nil if it has not."
  (when-let* ((attributes (file-attributes (file-truename buffer-file-name)))
              (time (file-attribute-modification-time attributes))
              ((equal stamp (format "%d:%d" (car (time-convert time 1000000000))
                                    (file-attribute-size attributes)))))
    (set-visited-file-modtime time)
    t))

(cl-defmethod eglot-handle-notification
  ((_server pi-bridge-server) (_method (eql pi/acceptFile)) &key uri stamp &allow-other-keys)
  "Keep Emacs from warning of the file at URI, while it has STAMP."
  (when-let* ((buffer (find-buffer-visiting (eglot-uri-to-path uri))))
    (with-current-buffer buffer (pi-bridge--accept-file stamp))))

(cl-defmethod eglot-handle-request
  ((_server pi-bridge-server) (_method (eql pi/save)) &key uri overwrite stamp &allow-other-keys)
  "Save the buffer of URI as it is, with no formatting.
A newer file is kept, unless it has STAMP, or with no STAMP there is OVERWRITE."
  (pi-bridge--in-buffer
   uri
   (lambda ()
     (cond (stamp (unless (pi-bridge--accept-file stamp) (error "The file has changed")))
           ((eq overwrite t) (set-visited-file-modtime)))
     ;; Emacs would choose another encoding, and not say so.
     (when (and (not (eq (coding-system-type buffer-file-coding-system) 'undecided))
                (without-restriction
                  (unencodable-char-position (point-min) (point-max) buffer-file-coding-system)))
       (error "The file's encoding cannot hold this text"))
     (let ((before-save-hook nil) (after-save-hook nil) (write-contents-functions nil)
           (require-final-newline nil) (backup-inhibited t))
       (basic-save-buffer))))
  nil)

(cl-defmethod eglot-handle-request
  ((_server pi-bridge-server) (_method (eql pi/reload)) &key uri &allow-other-keys)
  "Read the file at URI again, unless its buffer has unsaved changes."
  (pi-bridge--in-buffer
   uri
   (lambda ()
     (cond ((or (buffer-modified-p) (verify-visited-file-modtime)))
           ((file-exists-p buffer-file-name) (revert-buffer t t t))
           (t (kill-buffer)))))
  nil)

(provide 'pi-bridge)
;;; pi-bridge.el ends here
