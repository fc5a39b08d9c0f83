// The frame of the page: tabs, totals, filters, and which view the address asks for.
"use strict";

const LISTS = new Map([
	["failures", { title: "Failures", render: failuresView }],
	["packages", { title: "Packages", render: packagesView }],
	["graph", { title: "Graph", render: graphView }],
	["times", { title: "Times", render: timesView }],
]);
const DETAILS = new Map([["package", packageView], ["log", logView]]);
const FACET_TITLES = { state: "states", cause: "causes", target: "GPU targets", profile: "profiles", host: "hosts" };

const element = (id) => document.getElementById(id);
const filters = element("filters");

function route() {
	const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
	const home = packages.some(isFailure) ? "failures" : "packages";
	return { view: LISTS.has(view) || DETAILS.has(view) ? view : home, query: new URLSearchParams(query) };
}

function replace(id, ...children) {
	element(id).replaceChildren();
	fill(element(id), {}, children);
}

// The totals follow every filter but the state, as they are the way to choose one.
function showTotals(query) {
	const others = new URLSearchParams(query);
	others.delete("state");
	const groups = groupBy(filterPackages(others), (pkg) => pkg.state);
	const parts = [...STATES].reverse().filter((state) => groups.has(state))
		.map((state) => ({ state, title: state, size: groups.get(state).length }));
	replace("states", html("div", { class: "legend" }, parts.map(({ state, size }) =>
		html("a", { href: address("packages", { state }, query) },
			html("b", {}, size.toLocaleString("en")), " ", stateLabel(state)))), bar(parts));
}

function showList(view, query) {
	const shown = filterPackages(query);
	for (const field of filters.elements)
		if (field.value !== (query.get(field.name) ?? ""))
			field.value = query.get(field.name) ?? "";
	element("clear").href = address(view);
	element("clear").hidden = shown.length === packages.length;
	showTotals(query);
	replace("view", shown.length ? LISTS.get(view).render(shown, query) : card("No package matches the filters"));
}

function show() {
	const { view, query } = route();
	if (view === "log" && scrollOpenLog(query))
		return;
	const isList = LISTS.has(view);
	element("overview").hidden = !isList;
	replace("tabs", [...LISTS].map(([name, { title }]) =>
		html("a", { href: address(name, {}, isList ? query : ""), "aria-current": name === view && "page" }, title)));
	if (isList)
		showList(view, query);
	else
		replace("view", DETAILS.get(view)(query));
	document.title = [view === "package" && query.get("name"), report.title].filter(Boolean).join(" · ");
	scrollTo(0, 0);
}

for (const [name, valuesOf] of Object.entries(FACETS)) {
	const values = distinct(packages.flatMap(valuesOf));
	fill(filters.elements[name], { hidden: values.length < (name === "target" || name === "cause" ? 1 : 2) && "" },
		[html("option", { value: "" }, `All ${FACET_TITLES[name]}`), values.map((value) => html("option", { value }, value))]);
}
// A select reports a choice with both events, and a search field with the first alone.
for (const type of ["input", "change"]) {
	filters.addEventListener(type, ({ target }) => {
		const { view, query } = route();
		if (target.value === (query.get(target.name) ?? ""))
			return;
		history.replaceState(null, "", address(view, { [target.name]: target.value }, query));
		show();
	});
}
filters.addEventListener("submit", (event) => event.preventDefault());
addEventListener("keydown", (event) => {
	if (event.key === "/" && !element("overview").hidden && document.activeElement !== filters.elements.q) {
		event.preventDefault();
		filters.elements.q.focus();
	}
});
addEventListener("hashchange", show);

replace("title", report.title);
replace("generated", `${moment(report.generated)} UTC`,
	report.skipped > 0 && `, ${count(report.skipped, "unreadable record")} left out`);
show();
