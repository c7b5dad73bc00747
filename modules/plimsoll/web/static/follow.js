// Keeps a scrolling element at its end, but only while the reader has not gone up from there.

const NEAR_PIXELS = 32;

export class Follower {
  following = true;
  #lastTop = 0;

  constructor(scroller, onChange = () => {}) {
    this.scroller = scroller;
    this.onChange = onChange;
    scroller.addEventListener("scroll", () => this.look(), { passive: true });
  }

  /** Call it before changing the content too: a scroll's event comes a frame late. */
  look() {
    const { scrollTop, scrollHeight, clientHeight } = this.scroller;
    if (!clientHeight) return; // its tab is hidden
    const below = scrollHeight - scrollTop - clientHeight;
    if (scrollTop < this.#lastTop && below > 1) this.following = false;
    else if (below <= 1 || (scrollTop > this.#lastTop && below < NEAR_PIXELS)) this.following = true;
    this.#lastTop = scrollTop;
    this.onChange(this.following);
  }

  keepUp() {
    if (!this.following) return;
    this.scroller.scrollTop = this.scroller.scrollHeight;
    this.#lastTop = this.scroller.scrollTop;
  }

  /** For when the reader unfolds something, which must stay where it is. */
  pause() {
    this.following = false;
    requestAnimationFrame(() => this.look());
  }

  resume() {
    this.following = true;
    this.keepUp();
    this.onChange(true);
  }
}
