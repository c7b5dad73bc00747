// Keeps the topic "answering": the loaded model and the chat's second one, each with its host and its blindness.

import { attached } from "./attachment-tray.js";
import { call, current, publish, watch } from "./live.js";

export const secondModel = () => current("setup")?.values.second_model ?? null;
export const hasPictures = () => attached().some((item) => item.isPicture && item.ticket);

let asked = null;

/** Only while there is something to say, since the server looks through the model folders for it. */
async function ask() {
  const [second, engine] = [secondModel(), current("engine")];
  const loaded = engine && [...engine.backends, ...engine.guests].map(({ name, state }) => [name, state]);
  const question = second || hasPictures() ? JSON.stringify([second, loaded, current("library")?.models, current("remote")]) : null;
  if (question === asked) return;
  asked = question;
  const answer = question && (await call("answering_models", { second }).catch(() => null));
  if (asked !== question) return;
  if (!answer) asked = null;
  publish("answering", answer ?? []);
}

for (const topic of ["setup", "engine", "library", "remote", "attachments", "openChat"]) watch(topic, ask);
