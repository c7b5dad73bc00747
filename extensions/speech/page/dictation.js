// The microphone button. What is heard goes into the message box, for the user to check and send.

const LONGEST_RECORDING_MS = 15 * 60 * 1000;
const MICROPHONE_FAULTS = {
  NotAllowedError: "The browser does not let this page use the microphone. Allow it beside the address, then try again.",
  NotFoundError: "No microphone was found. Connect one, then try again.",
};
const dictationStatus = new StatusLine("openai/");
let dictation = null; // from the press of the button until the text is in the box

async function startDictation() {
  if (!navigator.mediaDevices) {
    return dictationStatus.fail("Browsers offer the microphone only at localhost or over HTTPS. Open Plimsoll that way.");
  }
  stopReading();
  const current = (dictation = { cancelling: new AbortController(), recorder: null });
  const { signal } = current.cancelling;
  dictationStatus.show("working", "Waiting for the microphone…", { Cancel: endDictation });
  try {
    const microphone = await navigator.mediaDevices.getUserMedia({ audio: true });
    const recording = await record(microphone, current).finally(() => microphone.getTracks().forEach((track) => track.stop()));
    if (!signal.aborted) transcribe(recording, current);
  } catch (error) {
    if (signal.aborted) return;
    endDictation();
    dictationStatus.fail(MICROPHONE_FAULTS[error.name] ?? `The microphone failed: ${error.message}. Check that no other program has it.`);
  }
}

async function record(microphone, current) {
  const { signal } = current.cancelling;
  signal.throwIfAborted();
  const recorder = (current.recorder = new MediaRecorder(microphone, { audioBitsPerSecond: 64_000 }));
  const recorded = new Promise((resolve) => (recorder.ondataavailable = ({ data }) => resolve(data)));
  const finish = () => recorder.stop();
  const limit = setTimeout(finish, LONGEST_RECORDING_MS);
  signal.addEventListener("abort", finish);
  // No sooner than the sound arrives, or the first words would be lost.
  recorder.onstart = () => {
    if (recorder.state !== "recording") return;
    microphoneButton.ariaPressed = true;
    dictationStatus.show("recording", "Listening…", { Cancel: endDictation, Done: finish });
  };
  recorder.start();
  // Whisper loads while the user speaks. If it cannot, transcribing says why.
  plimsoll.fetch("/warm-up", { method: "POST", signal }).catch(() => {});
  return recorded.finally(() => clearTimeout(limit));
}

async function transcribe(recording, current = { cancelling: new AbortController() }) {
  const { signal } = (dictation = current).cancelling;
  microphoneButton.ariaPressed = false;
  dictationStatus.show("working", "Writing down what you said…", { Cancel: endDictation });
  const body = new FormData();
  body.append("recording", recording);
  try {
    const text = recording.size ? await (await plimsoll.fetch("/transcribe", { method: "POST", body, signal })).json() : "";
    endDictation();
    if (text) typeIn(text);
    else dictationStatus.fail("No speech was heard. Check which microphone the browser uses, and try again.");
  } catch (error) {
    if (signal.aborted) return;
    endDictation();
    dictationStatus.fail(error.message, { "Try again": () => transcribe(recording) });
  }
}

function endDictation() {
  dictation?.cancelling.abort();
  dictation = null;
  microphoneButton.ariaPressed = false;
  dictationStatus.hide();
}

/** At the cursor, and over nothing that was typed. */
function typeIn(text) {
  const box = document.querySelector("#message textarea");
  const at = box.selectionEnd;
  const gap = (neighbour) => (/\S/.test(neighbour ?? "") ? " " : "");
  box.setRangeText(gap(box.value[at - 1]) + text + gap(box.value[at]), at, at, "end");
  box.dispatchEvent(new Event("input", { bubbles: true }));
  box.focus();
}

const microphoneButton = tool("microphone", "Dictate", () => (dictation ? dictation.recorder?.stop() : startDictation()));
microphoneButton.ariaPressed = false;
microphoneButton.classList.add("speech-microphone");
plimsoll.place("tools", microphoneButton);
plimsoll.place("tools", muteButton);
plimsoll.signal.addEventListener("abort", endDictation);
