// Readings of the "engine" feed.

/** The back end that the next message goes to. */
export function serving(engine) {
  return engine?.backends.findLast((backend) => backend.state !== "failed");
}

/** The newest load, if it failed. */
export function failedLoad(engine) {
  const newest = engine.backends.at(-1);
  return newest?.state === "failed" ? newest : undefined;
}

/** The last run's model, if the next message would load it. */
export function dormant(engine) {
  return engine.backends.length ? null : engine.remembered;
}
