// The frame of the page: tabs, totals, filters, and which view the address asks for.
"use strict";

const countLag = () => report.lag?.packages.filter((lag) => lag.state === "outdated" || lag.state === "missing").length;

const LISTS = new Map([
	["failures", { title: "Failures", render: failuresView }],
	["packages", { title: "Packages", render: packagesView }],
	["upstream", { title: "Upstream", render: upstreamView, isOfRepository: true, badge: countLag() }],
	["problems", { title: "Problems", render: problemsView, isOfRepository: true, badge: report.check?.problems.length }],
	["graph", { title: "Graph", render: graphView }],
	["times", { title: "Times", render: timesView }],
]);
const DETAILS = new Map([["package", packageView], ["log", logView]]);
const FACET_TITLES = { state: "states", cause: "causes", target: "GPU targets", profile: "profiles", host: "hosts" };

const element = (id) => document.getElementById(id);
const filters = element("filters");

function route() {
	const [, view, query] = location.hash.match(/^#?([^?]*)\??(.*)$/);
	const home = packages.some((pkg) => isFailure(pkg) || pkg.obstacles.length) || report.unreadable ? "failures"
		: packages.length ? "packages" : report.lag ? "upstream" : "problems";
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

// Whatever the view and the other filters, a name leads to its package.
function showNames(query) {
	const text = searchWords(query).join(" ");
	const found = text ? searchNames(text) : [];
	replace("names", found.length > 0 && [quiet("By name: "), separated(found.slice(0, 8).map((pkg) => [
		html("a", { href: packageAddress(pkg) }, pkg.name), manyProfiles && pkg.profile && quiet(` (${pkg.profile})`)])),
		found.length > 8 && quiet(` and ${(found.length - 8).toLocaleString("en")} more`)]);
}

function showList(view, query) {
	const { render, isOfRepository } = LISTS.get(view);
	const shown = filterPackages(query);
	for (const field of filters.elements)
		if (field.value !== (query.get(field.name) ?? ""))
			field.value = query.get(field.name) ?? "";
	element("overview").classList.toggle("text-only", Boolean(isOfRepository));
	element("clear").href = address(view);
	element("clear").hidden = [...filters.elements].every((field) => !query.get(field.name));
	for (const tab of element("tabs").children)
		tab.href = address(tab.dataset.view, {}, query);
	showTotals(query);
	showNames(query);
	replace("view", isOfRepository ? render(query) : shown.length ? render(shown, query) : card("No package matches the filters"));
}

function draw() {
	const { view, query } = route();
	tablesMade = 0;
	element("overview").hidden = !LISTS.has(view);
	for (const tab of element("tabs").children)
		tab.ariaCurrent = tab.dataset.view === view ? "page" : null;
	if (LISTS.has(view))
		showList(view, query);
	else
		replace("view", DETAILS.get(view)(query));
	for (const node of inView(".graph .chosen")) {
		const [pan, box] = [node.closest(".pan"), node.getBBox()];
		pan.scrollLeft = box.x + (box.width - pan.clientWidth) / 2;
	}
	document.title = [view === "package" && query.get("name"), report.title].filter(Boolean).join(" · ");
}

function navigate() {
	const { view, query } = route();
	leaveVisit();
	const last = visit;
	const isReturn = enterVisit();
	const sorts = !isReturn && document.activeElement.matches("th a");
	if (sorts)
		visit.rows = [...last.rows];
	const staysInLog = view === "log" && scrollOpenLog(query);
	if (!staysInLog)
		draw();
	if (isReturn || sorts)
		returnTo(sorts ? last : visit);
	else if (!staysInLog)
		scrollTo(0, 0);
}

replace("tabs", [...LISTS].map(([name, { title, badge }]) => html("a", { href: address(name), "data-view": name }, title,
	badge > 0 && html("span", { class: "badge" }, badge.toLocaleString("en")))));
for (const [name, valuesOf] of Object.entries(FACETS)) {
	const values = distinct(packages.flatMap(valuesOf));
	fill(filters.elements[name], { hidden: values.length < (name === "target" || name === "cause" ? 1 : 2) && "" },
		[html("option", { value: "" }, `All ${FACET_TITLES[name]}`), values.map((value) => html("option", { value }, value))]);
}
// A select reports a choice with both events, and a search field with the first alone.
for (const type of ["input", "change"]) {
	filters.addEventListener(type, ({ target }) => {
		const { view, query } = route();
		if (!LISTS.has(view) || history.state?.id !== visit.id || target.value === (query.get(target.name) ?? ""))
			return;
		visit.rows = [];
		history.replaceState({ id: visit.id }, "", address(view, { [target.name]: target.value }, query));
		draw();
	});
}
filters.addEventListener("submit", (event) => {
	event.preventDefault();
	element("names").querySelector("a")?.click();
});
addEventListener("keydown", (event) => {
	if (event.key === "/" && !element("overview").hidden && document.activeElement !== filters.elements.q) {
		event.preventDefault();
		filters.elements.q.focus();
	}
});
addEventListener("hashchange", navigate);
// A link to the present address starts no navigation, though the reader may have scrolled away from its line.
addEventListener("click", ({ target }) => {
	if (target.closest("a")?.href === location.href && route().view === "log")
		scrollOpenLog(route().query);
});

replace("title", report.title);
replace("generated", `${moment(report.generated)} UTC`,
	report.skipped > 0 && `, ${count(report.skipped, "unreadable record")} left out`);
navigate();
