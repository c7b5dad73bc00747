// Reads replies aloud: those that this page asks for as they stream, and any other at the press of its button.

const MUTED_KEY = "plimsoll.speech.muted";
const readingStatus = new StatusLine("rhasspy/");
const finished = new WeakMap(); // for each reply on the page, how far its text went when it last stood still
let muted = false;
try {
  muted = localStorage.getItem(MUTED_KEY) === "yes";
} catch {} // the browser may forbid storage
let awaitingReply = false;
let growing = null; // the reply that is streaming; of two side by side, the first
let reading = null;

function beginReading(content, bookmark) {
  stopReading();
  const voice = new Voice((error) => {
    stopReading();
    readingStatus.fail(`The reply cannot be read aloud. ${error.message}`);
  });
  // Another chat or version has taken its place.
  const watch = setInterval(() => content.isConnected || stopReading(), 200);
  reading = { content, bookmark, voice, watch, hasBegun: false, isWhole: false };
}

/** A reply that is continued is read from where it was. */
function follow(content) {
  beginReading(content, finished.get(content) ?? new Bookmark());
}

function readOn(streaming) {
  const current = reading;
  const sentences = current.bookmark.advance(current.content, streaming);
  sentences.forEach((sentence) => current.voice.say(sentence));
  if (sentences.length && !current.hasBegun) readingStatus.show("working", "Reading aloud", { "Stop reading": stopReading });
  current.hasBegun ||= sentences.length > 0;
  current.isWhole = !streaming;
  if (current.isWhole) current.voice.finished().then(() => reading === current && stopReading());
}

function stopReading() {
  awaitingReply = false;
  reading?.voice.stop();
  clearInterval(reading?.watch);
  reading = null;
  readingStatus.hide();
}

function readButton(content) {
  return tool("speaker", "Read aloud", () => {
    if (reading?.content === content) return stopReading();
    beginReading(content, new Bookmark());
    readOn(false);
    if (reading.hasBegun) return;
    stopReading();
    readingStatus.fail("That reply has nothing to read: code and formulas are left out.");
  });
}

function showMuting() {
  muteButton.ariaPressed = !muted;
  muteButton.title = muted ? "Replies are not read aloud" : "Replies are read aloud";
  drawShape(muteButton, muted ? "muted" : "speaker");
}

const muteButton = tool("speaker", "Read replies aloud", () => {
  muted = !muted;
  showMuting();
  if (muted) stopReading();
  try {
    localStorage.setItem(MUTED_KEY, muted ? "yes" : "no");
  } catch {}
});
showMuting();

plimsoll.onAsk(() => {
  stopReading();
  awaitingReply = !muted;
  if (awaitingReply && growing?.isConnected) follow(growing); // it reached the page before word of the asking
});

plimsoll.onReply(({ content, streaming, tools }) => {
  if (streaming && !growing?.isConnected) growing = content;
  if (!streaming && growing === content) growing = null;
  // A short reply may be whole when it first arrives.
  if (awaitingReply && (streaming || !finished.has(content))) follow(content);
  if (reading?.content === content && !reading.isWhole) readOn(streaming);
  if (!streaming) finished.set(content, Bookmark.atEndOf(content));
  if (tools && !tools.querySelector(".speech-tool")) tools.lastChild.before(readButton(content));
});

listen("click", ({ target, detail }) => {
  if (detail > 1) return; // a double click on Send ends on Stop
  if (target.closest("#stop")) stopReading();
  if (!target.closest(".writing-box")) awaitingReply = false; // what comes next may be another chat's
});
listen("keydown", ({ key }) => key === "Escape" && stopReading());
for (const type of ["click", "keydown"]) listen(type, () => muted || wakeAudio(), true);
plimsoll.signal.addEventListener("abort", () => {
  stopReading();
  for (const button of document.querySelectorAll("#transcript .speech-tool")) button.remove();
});
