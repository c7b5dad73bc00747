// What Gradio's sliders lack.

export function mendSliders(form) {
  untickOnInput(form);
  followTypedNumbers(form);
}

/** A number beyond the range widens it only after the browser has held the handle back at the old end. */
function followTypedNumbers(form) {
  new MutationObserver((changes) => {
    for (const { target } of changes.filter(({ target }) => target.type === "range")) {
      const typed = target.closest(".option")?.querySelector("[type=number]")?.value;
      if (typed) target.value = typed;
    }
  }).observe(form, { subtree: true, attributeFilter: ["min", "max"] });
}

/** Moving a slider unticks its Automatic box at once. A listener of Gradio's would do it some frames later, after a quick click on Load. */
function untickOnInput(form) {
  form.addEventListener("input", ({ target }) => {
    if (target.matches("[type=number], [type=range]")) target.closest(".option")?.querySelector(".automatic :checked")?.click();
  });
}
