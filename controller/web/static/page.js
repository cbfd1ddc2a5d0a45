// The pages work without this. It keeps them current, and makes the controls answer at once.

const byId = (id) => document.getElementById(id);
const drawn = new Map(); // each region's HTML as the server last sent it
let version = document.body.dataset.version;
let pending = null;
let dragging = false;

// Remembered for this origin alone, so that the sign-in page can lead a signed-in browser back here.
if (document.body.dataset.base) localStorage.setItem("base", document.body.dataset.base);

function swap(page) {
  const focused = document.activeElement;
  for (const fresh of page.querySelectorAll("[data-region]")) {
    const region = byId(fresh.id);
    if (!region) return location.reload();
    if (drawn.get(fresh.id) === fresh.innerHTML) continue;
    drawn.set(fresh.id, fresh.innerHTML);
    const scrolled = [...region.querySelectorAll(".scroll")].map((each) => each.scrollLeft);
    const hadFocus = region.contains(focused);
    region.replaceChildren(...fresh.childNodes);
    region.querySelectorAll(".scroll").forEach((each, index) => (each.scrollLeft = scrolled[index] ?? 0));
    if (hadFocus) twinOf(focused, region)?.focus({ preventScroll: true });
  }
  const slider = page.getElementById("slider");
  if (slider && !dragging) Object.assign(byId("slider"), { max: slider.max, value: slider.value });
  byId("top").className = page.getElementById("top").className;
  document.title = page.title;
  version = page.body.dataset.version;
}

function twinOf(old, region) {
  const identity = (each) => each.id || `${each.getAttribute("href") ?? each.dataset.copy} ${each.className}`;
  return [...region.querySelectorAll("a, button, [tabindex]")].find((each) => identity(each) === identity(old));
}

async function load(headers = {}) {
  pending?.abort();
  const request = (pending = new AbortController());
  try {
    const response = await fetch(location.href, { headers, signal: request.signal });
    if (response.status === 401) return location.reload();
    if (response.status !== 304) swap(new DOMParser().parseFromString(await response.text(), "text/html"));
    byId("offline").hidden = true;
  } catch {
    if (!request.signal.aborted) byId("offline").hidden = false;
  } finally {
    if (pending === request) pending = null;
  }
}

function show(name, value) {
  const url = new URL(location);
  value ? url.searchParams.set(name, value) : url.searchParams.delete(name);
  for (const paging of ["page", "upto"]) url.searchParams.delete(paging);
  history.replaceState(null, "", url);
  load();
}

// Resting 20 times as long as a refresh took keeps an open page from taking the service's time.
async function follow() {
  const began = performance.now();
  if (!document.hidden && !pending) await load({ "If-None-Match": `"${version}"` });
  setTimeout(follow, Math.min(Math.max(1000, 20 * (performance.now() - began)), 5000));
}

function soon(action) {
  let timer;
  return (event) => {
    clearTimeout(timer);
    timer = setTimeout(action, 120, event.target);
  };
}

byId("filter")?.addEventListener("input", soon((filter) => show("q", filter.value)));
byId("slider")?.addEventListener("input", soon((slider) => show("at", slider.value === slider.max ? "" : slider.value)));
byId("slider")?.addEventListener("input", () => (dragging = true));
byId("slider")?.addEventListener("change", () => setTimeout(() => (dragging = false), 1000));

document.addEventListener("click", async (event) => {
  const button = event.target.closest("[data-copy]");
  if (!button) return;
  await navigator.clipboard.writeText(button.dataset.copy);
  button.textContent = "Copied";
  setTimeout(() => (button.textContent = "Copy"), 1500);
});

const step = document.querySelector("[aria-current=step]");
step?.closest(".scroll").scrollTo(step.offsetLeft - innerWidth / 2, 0);

if (version) {
  for (const region of document.querySelectorAll("[data-region]")) drawn.set(region.id, region.innerHTML);
  setTimeout(follow, 1000);
}
