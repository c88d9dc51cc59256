// Keeps the page current. The server answers a request for it once there is something new,
// and only what differs is touched, so focus, selection, scrolling and drafts stay.
"use strict";

const GAP = 300; // ms between updates, however busy the fleet is
const RETRY = 3000;

function copyAttributes(old, fresh) {
  const mine = (name) => name === "open"; // the reader decides which details are open
  for (const name of old.getAttributeNames()) {
    if (!mine(name) && !fresh.hasAttribute(name)) old.removeAttribute(name);
  }
  for (const { name, value } of fresh.attributes) {
    if (!mine(name) && old.getAttribute(name) !== value) old.setAttribute(name, value);
  }
}

// Text is known by the element before it, so that a new sibling moves nothing else.
function key(node) {
  if (node.nodeType === Node.ELEMENT_NODE) return `${node.nodeName} ${node.id}`;
  return node.previousSibling ? `after ${key(node.previousSibling)}` : "first";
}

function morph(old, fresh) {
  if (old.nodeName === "FORM" || old.isEqualNode(fresh)) return;
  if (old.nodeType !== Node.ELEMENT_NODE) {
    old.nodeValue = fresh.nodeValue;
    return;
  }
  copyAttributes(old, fresh);
  const spare = Map.groupBy(old.childNodes, key);
  const children = [...fresh.childNodes].map((child) => {
    const match = spare.get(key(child))?.shift();
    if (match) morph(match, child);
    return match ?? child;
  });
  for (const node of [...spare.values()].flat()) node.remove();
  let next = old.firstChild;
  for (const child of children) {
    if (child === next) next = next.nextSibling;
    else old.insertBefore(child, next);
  }
}

let shown;
function show(html) {
  if (html === shown) return;
  shown = html;
  const page = new DOMParser().parseFromString(html, "text/html");
  const focused = document.activeElement;
  const log = document.getElementById("log");
  const atEnd = log && log.scrollHeight - log.scrollTop - log.clientHeight < 40;
  document.title = page.title;
  morph(document.getElementById("live"), page.getElementById("live"));
  if (focused !== document.activeElement) {
    // A card that changed column is a new element with the same id.
    (focused.isConnected ? focused : document.getElementById(focused.id))?.focus({
      preventScroll: true,
    });
  }
  if (atEnd) log.scrollTop = log.scrollHeight;
}

async function follow(signal) {
  let seen = "";
  while (!signal.aborted) {
    let version = null;
    try {
      // By way of the cache, this would hold up a reload or a second tab until it was answered.
      const options = { headers: { "Radar-Seen": seen }, cache: "no-store", signal };
      const response = await fetch(location.href, options);
      version = response.headers.get("Radar-Version");
      if (version) show(await response.text());
    } catch (error) {
      if (signal.aborted) return;
      if (!(error instanceof TypeError)) throw error; // anything but a lost connection
    }
    document.getElementById("offline").hidden = version !== null;
    seen = version ?? "";
    await new Promise((resolve) => setTimeout(resolve, version ? GAP : RETRY));
  }
}

// A hidden tab asks for nothing: it would use one of the six connections that a browser allows.
let following;
function followWhileVisible() {
  following?.abort();
  following = new AbortController();
  if (!document.hidden) follow(following.signal);
}

document.addEventListener("visibilitychange", followWhileVisible);
document.getElementById("log")?.scrollTo(0, 1e9);
followWhileVisible();
