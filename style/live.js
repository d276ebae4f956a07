// @ts-check
// Keeps a page current, and puts its times in the viewer's zone. Every page also works without it.

/** The server publishes at least every 15 seconds, so a longer silence means that it is out of reach. */
const SILENCE_MS = 40_000;
const RETRY_MS = 2000;
const isWall = document.body.classList.contains("wall");
const PAUSE_MS = isWall ? 200 : 2000;

/** @type {Intl.DateTimeFormatOptions} */
const clock = { hour: "2-digit", minute: "2-digit", hourCycle: "h23" };
const timeOfDay = new Intl.DateTimeFormat(undefined, clock);
const recent = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", ...clock });
const distant = new Intl.DateTimeFormat(undefined, { day: "numeric", month: "short", year: "numeric", ...clock });
const RECENT_MS = 90 * 86_400_000;

/** @param {Date} at @returns {string} */
function dayAndTime(at) {
  return (Date.now() - at.getTime() < RECENT_MS ? recent : distant).format(at);
}

/** @param {ParentNode} root @returns {void} */
function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    time.title = time.textContent ?? "";
    time.textContent = dayAndTime(new Date(time.dateTime));
  }
  // The builders in view stay so from page to page.
  const scope = new URLSearchParams(document.body.dataset.scope ?? "");
  for (const link of scope.size > 0 ? root.querySelectorAll("main a[href]") : []) {
    const url = new URL(link.getAttribute("href") ?? "", location.href);
    const hasOne = ["team", "families", "builders", "source"].some((key) => url.searchParams.has(key));
    if (url.origin !== location.origin || hasOne) continue;
    scope.forEach((value, key) => url.searchParams.set(key, value));
    link.setAttribute("href", url.pathname + url.search + url.hash);
  }
  // On a phone, a table's rows wrap, and each figure carries its heading.
  for (const table of root.querySelectorAll("table:not(.grid)")) {
    const headings = [...table.querySelectorAll("th")].map((heading) => heading.textContent ?? "");
    table.classList.add("stacks");
    for (const cell of table.querySelectorAll("td")) cell.dataset.label = headings[cell.cellIndex];
  }
  for (const label of root.querySelectorAll("[data-at]")) {
    const at = new Date(Number(label.getAttribute("data-at")) * 1000);
    const local = label.tagName === "text" ? timeOfDay.format(at) : dayAndTime(at);
    label.textContent = (label.textContent ?? "").replace(/^.*? UTC/, local);
  }
}

/**
 * Changes only what differs, so that nothing flickers and focus and open sections stay.
 * @param {Node} shown @param {Node} fresh @returns {void}
 */
function patch(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element) || shown.tagName !== fresh.tagName) {
    shown.parentNode?.replaceChild(fresh, shown);
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    const value = fresh.getAttribute(name);
    if (name === "open" || value === shown.getAttribute(name)) continue;
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const [old, next] = [[...shown.childNodes], [...fresh.childNodes]];
  next.forEach((child, index) => (index < old.length ? patch(old[index], child) : shown.append(child)));
  old.slice(next.length).forEach((child) => child.remove());
}

/** The largest that the wall's two parts are drawn, as multiples of its smallest text. */
const LARGEST = { "--news": 2.2, "--fleet": 2.4 };
const SAVINGS = ["without-errors", "without-marks", "without-families"];

/** Makes the wall's text as large as fits, which only the browser knows: it depends on the font. @returns {void} */
function fitWall() {
  const board = document.querySelector(".board");
  const last = board?.lastElementChild;
  if (!board || !last) return;
  const fits = () => last.getBoundingClientRect().bottom <= board.getBoundingClientRect().bottom - 8;
  /** @param {(keyof typeof LARGEST)[]} parts @param {number} least @returns {number} */
  const enlarge = (parts, least) => {
    const apply = (/** @type {number} */ scale) =>
      parts.forEach((part) => document.body.style.setProperty(part, String(scale)));
    let [low, high] = [least, Math.min(...parts.map((part) => LARGEST[part]))];
    while (high - low > 0.02) {
      const middle = (low + high) / 2;
      apply(middle);
      if (fits()) low = middle;
      else high = middle;
    }
    apply(low);
    return low;
  };
  // If even the smallest text does not fit, the least important parts go, one at a time.
  Object.keys(LARGEST).forEach((part) => document.body.style.setProperty(part, "1"));
  document.body.classList.remove(...SAVINGS);
  for (const saving of SAVINGS) if (!fits()) document.body.classList.add(saving);
  enlarge(["--fleet"], enlarge(["--news", "--fleet"], 1));
}

/** @returns {Promise<void>} */
async function refresh() {
  const reply = await fetch(location.href, { cache: "no-store", signal: AbortSignal.timeout(SILENCE_MS) });
  // The answer to a form has no page to fetch again.
  if (reply.status === 405) return;
  const fresh = new DOMParser().parseFromString(await reply.text(), "text/html");
  if (reply.status >= 500 || !fresh.getElementById("notices")) throw new Error(`the server answered ${reply.status}`);
  if (isWall) {
    // Its team may have been renamed.
    document.body.classList.toggle("refused", !reply.ok);
    const reason = document.querySelector(".notice.refused span");
    if (reason) reason.textContent = reply.ok ? "" : (fresh.querySelector("main p")?.textContent ?? "");
    if (!reply.ok) return;
  }
  const script = (/** @type {Document} */ page) => page.querySelector("script")?.getAttribute("src");
  if (isWall && script(fresh) !== script(document)) location.reload();
  localise(fresh);
  for (const shown of document.querySelectorAll("[data-live]")) {
    const next = fresh.getElementById(shown.id);
    if (next?.hasAttribute("data-live")) patch(shown, next);
  }
}

/** @type {EventSource | undefined} */
let events;
let timer = 0;
let isRefreshing = false;
let isBehind = false;

/** @returns {Promise<void>} */
async function catchUp() {
  clearTimeout(timer);
  timer = setTimeout(lose, SILENCE_MS);
  isBehind = true;
  if (isRefreshing) return;
  isRefreshing = true;
  try {
    while (isBehind) {
      isBehind = false;
      await refresh();
      if (events?.readyState === EventSource.OPEN) document.body.classList.remove("disconnected");
      fitWall();
      await new Promise((resume) => setTimeout(resume, PAUSE_MS));
    }
  } catch {
    lose();
  }
  isRefreshing = false;
}

/** @returns {void} */
function lose() {
  events?.close();
  document.body.classList.add("disconnected");
  fitWall();
  clearTimeout(timer);
  timer = setTimeout(connect, RETRY_MS);
}

/** A browser has only six connections to a server, so a hidden tab gives its own up. @returns {void} */
function connect() {
  events?.close();
  clearTimeout(timer);
  if (document.hidden) return;
  events = new EventSource(document.body.dataset.events ?? "");
  // The first event gives the current version, which is usually the one already shown.
  events.onmessage = (event) => {
    const isNews = event.data !== document.body.dataset.version || document.body.classList.contains("disconnected");
    document.body.dataset.version = event.data;
    if (isNews) catchUp();
  };
  events.onerror = lose;
  timer = setTimeout(lose, SILENCE_MS);
}

document.addEventListener("click", (event) => {
  const button = event.target instanceof Element ? event.target.closest("[data-copy]") : null;
  const text = button?.previousElementSibling;
  if (!button || !text) return;
  // The clipboard is offered only over HTTPS; elsewhere the text is at least selected.
  getSelection()?.selectAllChildren(text);
  navigator.clipboard?.writeText(text.textContent ?? "").then(() => (button.textContent = "Copied"));
});
// A one-line box would run a pasted comment's lines together, and a URL has no room for it.
document.querySelector(".top form")?.addEventListener("paste", (event) => {
  const text = event instanceof ClipboardEvent ? event.clipboardData?.getData("text") : undefined;
  const [form, box] = [event.currentTarget, event.target];
  if (!text?.trim().includes("\n") || !(form instanceof HTMLFormElement && box instanceof HTMLInputElement)) return;
  event.preventDefault();
  Object.assign(box, { type: "hidden", value: text });
  form.method = "post";
  form.submit();
});
// A name is typed once, and then signs whatever this browser sends.
for (const field of document.querySelectorAll("input[name=name]")) {
  if (!(field instanceof HTMLInputElement)) continue;
  field.addEventListener("change", () => localStorage.setItem("name", field.value));
  field.value = localStorage.getItem("name") ?? "";
}
document.addEventListener("submit", (event) => {
  const unseen = event.target instanceof Element ? event.target.querySelector("input[type=hidden][name=name]") : null;
  unseen?.setAttribute("value", localStorage.getItem("name") ?? "");
});
document.addEventListener("visibilitychange", connect);
addEventListener("pagehide", () => events?.close());
addEventListener("pageshow", connect);
localise(document);
document.querySelector(".refusal")?.scrollIntoView({ block: "center" });
addEventListener("resize", fitWall);
fitWall();
