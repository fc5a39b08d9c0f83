// The views that list packages: failures, all packages, and times.
"use strict";

const NAME = { title: "Package", class: "name", cell: packageLink };
const BLOCKS = { title: "Blocks", class: "number", cell: (pkg) => pkg.blocks.toLocaleString("en") };
const KEY_LINE = { title: "Key line", label: "", class: "wide", cell: (pkg) => keyLine(pkg.job) };
const TIME = { title: "Time", class: "number", cell: (pkg) => pkg.seconds > 0 && duration(pkg.seconds) };
const MEMORY = { title: "Memory", class: "number", cell: (pkg) => pkg.job.memory > 0 && bytes(pkg.job.memory) };
const CAUSE = {
	title: "Cause",
	cell: (pkg) => pkg.cause && html("a", { href: address("failures", { cause: pkg.cause }) }, pkg.cause),
};

function causeCard({ cause, members, blocks }) {
	const heading = [cause, quiet(`${count(members.length, "failure")}, blocking ${count(blocks, "package")}`)];
	const node = card(heading, table([NAME, BLOCKS, KEY_LINE], members, 8));
	node.dataset.cause = cause;
	return node;
}

// The sentence for one of the plan's missing dependencies or cycles.
function obstacleText(obstacle) {
	const code = (text) => html("code", {}, text);
	if (obstacle.dependency === undefined)
		return ["A cycle: ", separated((obstacle.edges ?? []).map((edge) => [namedLink(edge.from),
			edge.kind === "depends" ? " depends on " : " is built with ", namedLink(edge.to),
			edge.dependency !== edge.to && [" (", code(edge.dependency), ")"]]), "; "), "."];
	const users = obstacle.needed_by;
	return ["Nothing provides ", code(obstacle.dependency), ", needed by ", separated(users.slice(0, 10).map(namedLink)),
		users.length > 10 && ` and ${users.length - 10} more`, ".", obstacle.offered && [" There is only ", code(obstacle.offered), "."]];
}

function obstaclesCard(obstacles) {
	return card(["Cannot be built", quiet(count(obstacles.length, "reason"), " in the plan")], table([
		{ title: "Blocks", class: "number", cell: (obstacle) => obstacle.blocks.length.toLocaleString("en") },
		{ title: "Reason", label: "", class: "wide", cell: obstacleText },
	], obstacles.sort((a, b) => b.blocks.length - a.blocks.length), 8));
}

function unreadableCard(recipes) {
	return card(["Cannot be read", quiet(count(recipes.length, "recipe"))], table([
		{ title: "Recipe", class: "name", cell: (recipe) => recipe.path },
		{ title: "", class: "wide", cell: (recipe) => printable(recipe.message) },
	], recipes, 8));
}

function failuresView(shown, query) {
	const failures = shown.filter(isFailure).sort(mostBlockingFirst);
	const obstacles = [...new Set(shown.flatMap((pkg) => pkg.obstacles))];
	const unreadable = shown.length === packages.length && report.unreadable;
	if (!failures.length && !obstacles.length && !unreadable)
		return [card("No failures"), packagesView(shown, query)];
	const causes = [...groupBy(failures, (pkg) => pkg.cause)]
		.map(([cause, members]) => ({ cause, members, blocks: blockedByAny(members).length }))
		.sort((a, b) => b.blocks - a.blocks || b.members.length - a.members.length);
	const blocking = failures.filter((pkg) => pkg.blocks > 0);
	return [
		causes.length > 1 && blocking.length > 0 &&
			card(["Fix these first", quiet(count(blocking.length, "failure"), " that others wait for")],
				table([NAME, BLOCKS, CAUSE, KEY_LINE], blocking, 5)),
		causes.map(causeCard),
		obstacles.length > 0 && obstaclesCard(obstacles),
		unreadable && unreadableCard(unreadable),
	];
}

function waitsFor(pkg) {
	const [first, ...others] = blockersOf(pkg);
	if (!first)
		return quiet(distinct(pkg.obstacles.map((obstacle) => obstacle.dependency ? `lacks ${obstacle.dependency}` : "waits for a cycle"))
			.join(", ") || pkg.plan?.reason);
	return quiet("waits for ", html("a", { href: packageAddress(first) }, first.name),
		others.length > 0 && ` and ${others.length} more`);
}

// `by` gives the value to sort on: numbers sort largest first, text from A.
const PACKAGE_COLUMNS = new Map(Object.entries({
	name: { ...NAME, by: (pkg) => pkg.name },
	version: { title: "Version", cell: (pkg) => pkg.version },
	state: { title: "State", cell: (pkg) => stateLabel(pkg.state), by: (pkg) => -STATES.indexOf(pkg.state) },
	cause: {
		...CAUSE,
		class: "wrap",
		cell: (pkg) => pkg.state === "blocked" ? waitsFor(pkg) : CAUSE.cell(pkg),
		by: (pkg) => pkg.cause || "~",
	},
	line: { ...KEY_LINE, class: "narrow-only", cell: (pkg) => pkg.cause && keyLine(pkg.job) },
	blocks: { ...BLOCKS, cell: (pkg) => pkg.blocks > 0 && BLOCKS.cell(pkg), by: (pkg) => pkg.blocks },
	time: { ...TIME, by: (pkg) => pkg.seconds },
	memory: { ...MEMORY, by: (pkg) => pkg.job.memory },
	targets: { title: "GPU targets", class: "wrap", cell: (pkg) => tags(pkg.job.targets) },
	host: { title: "Host", cell: (pkg) => pkg.job.host, by: (pkg) => pkg.job.host ?? "~" },
	finished: {
		title: "Finished (UTC)",
		cell: (pkg) => moment(pkg.job.finished),
		by: (pkg) => Date.parse(pkg.job.finished) || 0,
	},
	log: { title: "", cell: (pkg) => pkg.job.log && html("a", { href: logAddress(pkg.job) }, "log") },
}));

function sortedBy(shown, by, reversed = false) {
	const compare = (a, b) => typeof a === "number" ? b - a : (a > b) - (a < b);
	return shown.map((pkg) => ({ pkg, value: by(pkg) }))
		.sort((a, b) => compare(a.value, b.value) * (reversed ? -1 : 1) || b.pkg.blocks - a.pkg.blocks)
		.map(({ pkg }) => pkg);
}

function packagesView(shown, query) {
	const chosen = PACKAGE_COLUMNS.get(query.get("sort"))?.by ? query.get("sort") : "state";
	const reversed = query.has("reverse");
	const { by } = PACKAGE_COLUMNS.get(chosen);
	const descending = (typeof by(shown[0]) === "number") !== reversed;
	const columns = [...PACKAGE_COLUMNS].map(([sort, column]) => !column.by ? column : {
		...column,
		label: column.title,
		order: sort === chosen && (descending ? "descending" : "ascending"),
		title: html("a", { href: address(route().view, { sort, reverse: sort === chosen && !reversed && 1 }, query) },
			column.title),
	});
	return card(count(shown.length, "package"), table(columns, sortedBy(shown, by, reversed)));
}

function timesView(shown) {
	const stages = [...groupBy(shown.flatMap((pkg) => pkg.job.stages), (stage) => stage.name)]
		.map(([name, runs]) => ({ name, seconds: sum(runs.map((run) => run.seconds)) }));
	const slowest = sortedBy(shown.filter((pkg) => pkg.seconds), (pkg) => pkg.seconds);
	const largest = sortedBy(shown.filter((pkg) => pkg.job.memory), (pkg) => pkg.job.memory);
	const barColumn = (cell) => ({ title: "", class: "wide", cell });
	return [
		card(["Time by stage", quiet(`${duration(sum(stages.map((stage) => stage.seconds)))} in all`)], stageTable(stages)),
		html("div", { class: "columns" },
			card("Longest builds", table([NAME, TIME,
				barColumn((pkg) => bar(pkg.job.stages.map(stagePart), pkg.seconds / slowest[0].seconds))], slowest, 20)),
			card("Peak memory", table([NAME, MEMORY,
				barColumn((pkg) => bar([{ size: 1 }], pkg.job.memory / largest[0].job.memory))], largest, 20))),
	];
}
