// Moving a slider unticks its Automatic box.

/** At once: a listener of Gradio's would do it some frames later, after a quick click on Load. */
export function untickOnInput(form) {
  form.addEventListener("input", ({ target }) => {
    if (target.matches("[type=number], [type=range]")) target.closest(".option")?.querySelector(".automatic :checked")?.click();
  });
}
