// One package: why it failed or waits, its last job, its neighbours and its earlier jobs.
"use strict";

const STATE = { title: "State", class: "wide", cell: (pkg) => stateLabel(pkg.state) };

const shellWord = (text) => /^[\w@+.-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

function failureCard(job) {
	return card([job.cause, job.stage && quiet(`in ${job.stage}`)],
		html("div", { class: "error" }, keyLine(job)),
		job.hint && html("p", { class: "hint" }, printable(job.hint)));
}

function jobCard(pkg) {
	const { job } = pkg;
	const facts = [
		["Job", html("code", {}, job.job)],
		["Profile", pkg.profile && [pkg.profile, " ", tags(job.stage0 ? ["stage 0"] : [])]],
		["Host", job.host],
		["Finished", job.finished && `${moment(job.finished)} UTC`],
		["Peak memory", job.memory > 0 && bytes(job.memory)],
		["GPU targets", job.targets.length > 0 && tags(job.targets)],
		["GPU test", job.gpu],
		["Packages", job.artifacts.length > 0 &&
			job.artifacts.map((file) => html("div", {}, file.name, " ", quiet(bytes(file.size))))],
		["Warnings", job.warnings.length > 0 && job.warnings.map((text) => html("div", {}, printable(text)))],
		["Log", job.log ? html("a", { href: logAddress(job) }, "open") : "not beside the record"],
		["Replay", html("code", {}, `pkgferry replay ${shellWord(job.record)}`)],
	];
	return card("Last job", html("dl", {}, facts.filter(([, value]) => value)
		.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])));
}

function historyCard(pkg) {
	return card("Jobs", table([
		{ title: "Finished (UTC)", cell: (job) => moment(job.finished) },
		{ title: "Version", cell: (job) => job.version },
		{ title: "State", cell: (job) => stateLabel(job.status) },
		{ title: "Time", class: "number", cell: (job) => duration(jobSeconds(job)) },
		{ title: "Host", cell: (job) => job.host },
		{ title: "Cause", cell: (job) => job.cause },
		{
			title: "Log",
			class: "wide",
			cell: (job) => job.cause ? keyLine(job) : job.log && html("a", { href: logAddress(job) }, "open"),
		},
	], pkg.jobs));
}

// Both directions in turn, nearest first, so that a cut keeps some of each.
function neighbours(pkg) {
	const sides = [reach([pkg], "needs"), reach([pkg], "users")];
	const near = new Set([pkg]);
	for (let index = 0; sides.some((side) => index < side.length); index++)
		for (const side of sides)
			near.add(side[index] ?? pkg);
	return [...near];
}

function packageView(query) {
	const pkg = packages.find((other) => other.name === query.get("name") &&
		(!query.has("profile") || other.profile === query.get("profile")));
	if (!pkg)
		return card("No such package in this report");
	const blockers = notBuilt(pkg) ? blockersOf(pkg) : [];
	const near = neighbours(pkg);
	return [
		card([pkg.name, quiet(pkg.version), stateLabel(pkg.state)],
			quiet(`Needs ${count(pkg.needs.length, "package")} of this report, and is needed by ${pkg.users.length}.`)),
		pkg.cause && failureCard(pkg.job),
		blockers.length > 0 && card("Waits for", table([NAME, BLOCKS, CAUSE, KEY_LINE], blockers, 10)),
		pkg.jobs.length > 0 && html("div", { class: "columns" }, jobCard(pkg),
			card(["Stages", quiet(duration(pkg.seconds))], stageTable(pkg.job.stages))),
		near.length > 1 && card("Dependencies", graph(near, pkg, 40)),
		pkg.blocks > 0 && card(`Blocks ${count(pkg.blocks, "package")}`, table([NAME, STATE], blockedBy([pkg]), 10)),
		pkg.jobs.length > 1 && historyCard(pkg),
	];
}
