// What of a growing reply is ready to be said.

const UNSPOKEN = ".code, math, button";
const BLOCKS = "p, li, tr, h1, h2, h3, h4, h5, h6, blockquote, br";
// Addresses, pictures of faces and things, and Markdown that has not been closed yet.
const NOISE = /https?:\/\/\S*[^\s.,;:!?)]|[\p{Extended_Pictographic}\ufe0f\u200d*_`#~|]/gu;
const ABBREVIATION = /\b(Mr|Mrs|Ms|Dr|Prof|St|vs|e\.g|i\.e|[A-Z])\. $/;
const LONGEST_SENTENCE = /.{1,400}(?:\s|$)|.{1,400}/gu; // text without full stops is cut between words
const segmenter = new Intl.Segmenter(undefined, { granularity: "sentence" });

/** A line for each block. A code block leaves an empty one, which ends the sentence before it. */
function proseOf(node) {
  if (node.nodeType === Node.TEXT_NODE) return node.data.replace(/\s+/g, " ");
  if (node.matches(UNSPOKEN)) return node.matches(".code") ? "\n\0\n" : " ";
  const inner = [...node.childNodes].map(proseOf).join("");
  if (node.matches("td, th")) return `${inner}${node.nextElementSibling ? ", " : ""}`;
  return node.matches(BLOCKS) ? `\n${inner}\n` : inner;
}

function sentencesOf(content) {
  const sentences = [];
  for (const { segment } of segmenter.segment(proseOf(content).replace(NOISE, " "))) {
    sentences.push((ABBREVIATION.test(sentences.at(-1) ?? "") ? sentences.pop() : "") + segment);
  }
  return sentences.flatMap((each) => each.replace(/\s+/g, " ").match(LONGEST_SENTENCE)).map((each) => each.trim()).filter(Boolean);
}

const lettersOf = (text) => text.replace(/[^\p{L}\p{N}]/gu, "");

/** It keeps its place by letters, since Markdown's marks come and go while a reply streams. */
class Bookmark {
  #said;
  #held = "";

  constructor(said = "") {
    this.#said = said;
  }

  static atEndOf(content) {
    return new Bookmark(lettersOf(sentencesOf(content).join("")));
  }

  /** The sentences that have become whole. While it streams, the last may yet grow. */
  advance(content, streaming) {
    const sentences = sentencesOf(content);
    // The words before a function call leave for a place of their own.
    const fresh = !sentences.length && /[.:!?]$/.test(this.#held) ? [this.#held] : [];
    this.#held = (streaming && sentences.pop()) || "";
    let letters = "";
    for (const sentence of sentences) {
      letters += lettersOf(sentence);
      if (lettersOf(sentence) && !this.#said.startsWith(letters)) fresh.push(sentence);
    }
    if (fresh.length) this.#said = letters;
    return fresh;
  }
}
