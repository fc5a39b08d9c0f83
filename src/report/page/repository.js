// The views of what `update` and `repo check` found: the lag against upstream, and the repository's problems.
"use strict";

const LAG_STATES = new Map([
	["outdated", "upstream has a newer version"],
	["missing", "upstream has them and the port does not"],
	["removed", "upstream no longer has them"],
	["blacklisted", "the port leaves them out"],
	["current", "the port has upstream's version"],
]);
const PATCH_STATES = new Map([
	["fails", "patch no longer applies"], ["upstream", "patch is upstream now"], ["fuzz", "patch applies with fuzz"],
	["misnamed", "patch is misnamed"],
]);
const FETCH_STATES = new Map([["failed", "recipe could not be fetched"], ["kept", "recipe has local changes"]]);

const lagRemarks = (lag) => [PATCH_STATES.get(lag.patch), FETCH_STATES.get(lag.fetch)].filter(Boolean);
const asOf = (time) => time && ` on ${moment(time)} UTC`;
const namedLink = (name) => findPackage(name) ? html("a", { href: packageAddress(findPackage(name)) }, name) : name;
const howToGet = (heading, command) => card(heading, html("p", {}, "It appears here once ", html("code", {}, command),
	" has run, and the repository's folder is among those that the report reads."));

function lastJob(pkg) {
	return pkg.jobs.length > 0 && [stateLabel(pkg.state), " ", quiet(pkg.job.version), " ", CAUSE.cell(pkg)];
}

function upstreamView(query) {
	if (!report.lag)
		return howToGet("No comparison with upstream", "pkgferry update --local-repo DIR");
	const words = searchWords(query);
	const groups = groupBy(report.lag.packages.filter((lag) => words.every((word) => lag.pkgbase.toLowerCase().includes(word))),
		(lag) => lag.state);
	const states = [...LAG_STATES.keys()].filter((state) => groups.has(state));
	const columns = [
		{ title: "Package", class: "name", cell: (lag) => namedLink(lag.pkgbase) },
		{ title: "Port", cell: (lag) => lag.version },
		{ title: "Upstream", cell: (lag) => lag.upstream },
		{ title: "Blocks", class: "number", cell: (lag) => lag.blocks?.toLocaleString("en") },
		{ title: "Last job", cell: (lag) => lastJob(findPackage(lag.pkgbase)) },
		{ title: "", class: "wide", cell: (lag) => tags(lagRemarks(lag)) },
	];
	const parts = states.map((state) => ({ state, title: state, size: groups.get(state).length }));
	return [
		card([`Against ${report.lag.upstream ?? "upstream"}`, quiet("compared", asOf(report.lag.updated))],
			html("div", { class: "legend" }, parts.map(({ state, size }) =>
				html("span", {}, html("b", {}, size.toLocaleString("en")), " ", stateLabel(state)))),
			parts.length ? bar(parts) : "No package matches."),
		states.map((state) => card([`${groups.get(state).length.toLocaleString("en")} ${state}`, quiet(LAG_STATES.get(state))],
			table(columns, groups.get(state), state === "outdated" ? 25 : 10))),
	];
}

const PROBLEM_COLUMNS = [
	{
		title: "Package",
		class: "name",
		cell: (problem) => problem.owner ? html("a", { href: packageAddress(problem.owner) }, problem.package) : problem.package,
	},
	{ title: "", class: "wide", cell: (problem) => printable(problem.message ?? problem.name ?? "") },
];

function problemsView(query) {
	const { check } = report;
	if (!check)
		return howToGet("No check of the repository", "pkgferry repo check DIR");
	const words = searchWords(query);
	const matches = (problem) => words.every((word) =>
		[problem.package, problem.pkgbase, problem.kind, problem.name, problem.message].join(" ").toLowerCase().includes(word));
	const [problems, notes] = [check.problems.filter(matches), check.notes.filter(matches)];
	const cards = (rows, noun, step) => [...groupBy(rows, (row) => row.kind)].map(([kind, members]) =>
		card([kind, quiet(count(members.length, noun))], table(PROBLEM_COLUMNS, members, step)));
	return [
		card([problems.length ? count(problems.length, "problem") : "No problems", words.length > 0 && " for this filter",
			quiet(check.repository ?? "the repository", ", checked", asOf(check.checked))]),
		cards(problems, "problem", 10),
		cards(notes, "note", 3),
	];
}
