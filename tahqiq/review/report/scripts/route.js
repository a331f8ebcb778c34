// The address holds the view, the filters and the clip, so a reload or a link keeps them.

export function route() {
  const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)/);
  const params = Object.fromEntries(new URLSearchParams(query));
  return { ...params, view: ["clips", "audit"].includes(view) ? view : "overview" };
}

export function go(changes, { replace = false } = {}) {
  const { view, ...params } = { ...route(), ...changes };
  const query = new URLSearchParams(Object.entries(params).filter(([, value]) => value));
  const hash = `#${view}?${query}`.replaceAll("%2F", "/").replaceAll("%3A", ":");
  if (hash === location.hash) return;
  history[replace ? "replaceState" : "pushState"](null, "", hash);
  dispatchEvent(new Event("hashchange"));
}
