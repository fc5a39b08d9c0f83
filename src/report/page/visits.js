// What the reader did on each entry of the browser's history, so that Back and Reload return to it. The
// address holds the view and its filters; this holds the rest.
"use strict";

history.scrollRestoration = "manual";

// {id, rows[], pans[], top, focus}: how many rows each table shows, how far each part and the page are scrolled,
// and which link has the focus.
let visit = null;
const visits = new Map();

const inView = (selector) => [...document.querySelectorAll(`#view :is(${selector})`)];
const PANNED = ".card, .pan";
const FOCUSABLE = "a[href], button";

function leaveVisit() {
	if (!visit)
		return;
	visit.top = scrollY;
	visit.pans = inView(PANNED).map((node) => node.scrollLeft);
	visit.focus = inView(FOCUSABLE).indexOf(document.activeElement);
	visits.set(visit.id, visit);
}

// Says whether the reader has been on this entry before.
function enterVisit() {
	const known = visits.get(history.state?.id) ?? (history.state?.rows && history.state);
	visit = known || { id: Math.random(), rows: [] };
	if (!known)
		history.replaceState({ id: visit.id }, "");
	return Boolean(known);
}

function returnTo({ top, pans, focus }) {
	inView(PANNED).forEach((node, index) => node.scrollLeft = pans[index] ?? 0);
	inView(FOCUSABLE)[focus]?.focus({ preventScroll: true });
	scrollTo(0, top);
}

// The map goes with the page, on a reload or a look at a plain log, while an entry's state stays. That can be
// written only while the entry is the current one, so before a link is followed.
function saveVisit() {
	leaveVisit();
	if (history.state?.id === visit.id)
		history.replaceState(visit, "");
}
addEventListener("click", (event) => event.target.closest("a[href]") && saveVisit(), true);
addEventListener("beforeunload", saveVisit);
