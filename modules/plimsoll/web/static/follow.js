// Keeps a scrolling element at its end, but only while the reader has not gone up from there.

const NEAR_PIXELS = 32;
const MARGIN_PIXELS = 12;

export class Follower {
  following = true;
  #lastTop = 0;
  #shown = null;

  /** `mustSee` gives a node, if there is one, that following may not push out of sight. */
  constructor(scroller, onChange = () => {}, mustSee = () => null) {
    this.scroller = scroller;
    this.onChange = onChange;
    this.mustSee = mustSee;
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
    const { scroller } = this;
    const node = this.mustSee();
    const room = node ? node.getBoundingClientRect().top - scroller.getBoundingClientRect().top - MARGIN_PIXELS : scroller.scrollHeight;
    // Back up only once, since the reader may then go down past it.
    scroller.scrollTop += node === this.#shown ? Math.max(0, room) : room;
    this.#shown = node;
    this.#lastTop = scroller.scrollTop;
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
