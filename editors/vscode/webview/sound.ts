// An extension cannot play VS Code's own signals, and may run on another machine, so the page makes the sound.

export function chime(): void {
  const audio = new AudioContext();
  const [tone, volume] = [new OscillatorNode(audio, { frequency: 880 }), new GainNode(audio, { gain: 0.15 })];
  volume.gain.exponentialRampToValueAtTime(0.001, 0.4);
  tone.connect(volume).connect(audio.destination);
  tone.onended = () => void audio.close();
  tone.start();
  tone.stop(0.4);
}
