// What the Set-up panel, the library and the editor share.

import { el } from "./dom.js";
import { address } from "./live.js";

const LARGEST_BYTES = 11_000_000; // in base 64 it must fit one frame of the socket

/** The picture, or else the name's first letter. */
export function portrait({ name, picture }, style = "") {
  const initial = el(`span.avatar${style}`, { "aria-hidden": "true" }, [...(name ?? "")][0]?.toUpperCase());
  if (!picture) return initial;
  const onerror = ({ target }) => target.replaceWith(initial);
  return el(`img.avatar${style}`, { alt: "", loading: "lazy", src: address(picture), onerror });
}

export function fileInBase64(file) {
  return new Promise((resolve, reject) => {
    if (file.size > LARGEST_BYTES) return reject(new Error(`${file.name} is over 11 MB. Put it in the folder yourself, or use a smaller one.`));
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result.split(",")[1] ?? "");
    reader.onerror = () => reject(new Error(`${file.name} could not be read. Choose it again.`));
    reader.readAsDataURL(file);
  });
}
