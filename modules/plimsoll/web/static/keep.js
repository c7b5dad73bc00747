// What the browser keeps through a reload. Storage may be full or forbidden, and the page works without it.

export function recall(key, storage = "localStorage") {
  try {
    return window[storage].getItem(`plimsoll.${key}`);
  } catch {
    return null;
  }
}

/** Null forgets it. Returns whether the browser did as asked. */
export function keep(key, value, storage = "localStorage") {
  try {
    if (value === null) window[storage].removeItem(`plimsoll.${key}`);
    else window[storage].setItem(`plimsoll.${key}`, value);
    return true;
  } catch (error) {
    console.warn(`The browser would not keep ${key}.`, error);
    return false;
  }
}
