// One package: why it failed or waits, its last job, its neighbours and its earlier jobs.
"use strict";

const STATE = { title: "State", label: "", class: "wide", cell: (pkg) => stateLabel(pkg.state) };

const shellWord = (text) => /^[\w@+.:\/-]+$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;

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
		["Virtual GPU", job.load],
		["GPU test", job.gpu],
		["Packages", job.artifacts.length > 0 &&
			job.artifacts.map((file) => html("div", {}, file.name, " ", quiet(bytes(file.size))))],
		["Warnings", job.warnings.length > 0 && job.warnings.map((text) => html("div", {}, printable(text)))],
		["Log", job.log ? html("a", { href: logAddress(job) }, "open") : "not beside the record"],
	];
	return card("Last job", html("dl", {}, facts.filter(([, value]) => value)
		.map(([name, value]) => [html("dt", {}, name), html("dd", {}, value)])));
}

function replayCard(job) {
	const { record, withheld, refusal } = job.replay ?? {};
	if (!record)
		return card("Replay", html("p", {}, refusal ? `This job cannot be replayed from this site: ${refusal}. `
			: report.replays === "none" ? ["Replays are off on this site. Its publisher can turn them on with ",
				html("code", {}, "pkgferry report --replay failures"), ". "]
			: `This site offers replays only of ${report.replays === "all" ? "finished" : "failed"} jobs. `,
			"Whoever has the job's record can make a bundle of it with ", html("code", {}, "pkgferry bundle"), "."));
	const url = new URL(record, location.href);
	const place = url.protocol === "file:" ? decodeURIComponent(url.pathname) : url.origin + url.pathname;
	return card("Replay",
		html("code", { class: "command" }, `pkgferry replay ${shellWord(place)}${withheld.length ? " DIR" : ""}`),
		html("p", { class: "quiet" }, "This builds the job again on any machine. The recipe, the profile and the port's own packages " +
			"come from this site, and the rest from their servers."),
		withheld.length > 0 && [
			html("p", {}, `The site withholds ${count(withheld.length, "file")}. Put your own copies into DIR, ` +
				"such as a checkout of the recipe. For a port's give --ports, and for a profile's -p."),
			table([
				{ title: "File", class: "name", cell: (file) => file.name },
				{ title: "Kind", cell: (file) => file.kind },
				{ title: "Why", class: "wide", cell: (file) => file.why },
			], withheld, 5)]);
}

// `true` stands for a value that the site does not tell.
function changeText({ old, new: now }) {
	const value = (text) => typeof text === "string" && html("code", {}, printable(text) || '""');
	if (old === undefined || now === undefined)
		return [old === undefined ? "added " : "removed ", value(old ?? now)];
	return value(old) && value(now) ? [value(old), " → ", value(now)] : "changed";
}

// A root has hundreds of packages, so those that the recipe does not name come last.
function regressionCard(pkg) {
	const { version, finished, changes, unknown } = pkg.regression;
	const named = new Set([...pkg.others.map((text) => text.split(/[<>=]/)[0]), ...pkg.needs.flatMap((other) => other.pkgnames)]);
	const rank = (change) => change.kind === "host" ? 3 : change.kind !== "packages" ? 0 : named.has(change.name) ? 1 : 2;
	return card([`${count(changes.length, "change")} since the last good build`, quiet(version, asOf(finished))],
		unknown.length > 0 && html("p", { class: "quiet" }, `The job ended before it had noted all its ${unknown.join(", ")}.`),
		changes.length ? table([
			{ title: "Kind", label: "", cell: (change) => quiet(change.kind) },
			{ title: "Name", class: "name", cell: (change) => change.name },
			{ title: "Change", label: "", class: "wide", cell: changeText },
		], [...changes].sort((a, b) => rank(a) - rank(b)), 15) : "Nothing that the records note differs.");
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

function planText({ state, version, reason }) {
	const verbs = { waiting: "is to build", running: "is building", queued: "has queued", built: "has built",
		failed: "failed to build", blocked: "cannot build" };
	return `The plan ${Object.hasOwn(verbs, state) ? verbs[state] : "leaves out"} ${version ?? "it"}.${reason && ` Its reason: ${reason.replace(/\.$/, "")}.`}`;
}

function lagText(lag) {
	const sides = [lag.version ? `The port has ${lag.version}` : "The port lacks it",
		lag.upstream ? `upstream has ${lag.upstream}` : "upstream lacks it"];
	return [stateLabel(lag.state), ` ${sides.join(", and ")}. `, lag.blocks && `It holds up ${count(lag.blocks, "other update")}. `,
		tags(lagRemarks(lag)), lag.notes?.map((note) => html("div", { class: "quiet" }, printable(note)))];
}

function needsCards(pkg) {
	const missing = pkg.obstacles.filter((obstacle) => obstacle.needed_by.includes(pkg.name)).map((obstacle) => obstacle.dependency);
	const others = pkg.others.filter((dependency) => !missing.includes(dependency));
	const list = (heading, members, ...rest) => card(heading,
		members.length > 0 && table([NAME, STATE], [...members].sort((a, b) => notBuilt(b) - notBuilt(a) || a.index - b.index), 10), rest);
	return html("div", { class: "columns" },
		list(`Needs ${pkg.needs.length ? count(pkg.needs.length, "package") : "no other package"} of this site`, pkg.needs,
			missing.length > 0 && html("p", {}, "Missing: ", missing.join(", ")),
			others.length > 0 && html("p", { class: "quiet" }, "From elsewhere: ", others.join(", "))),
		list(`Needed by ${pkg.users.length ? count(pkg.users.length, "package") : "none"}`, pkg.users));
}

function packageView(query) {
	const pkg = findPackage(query.get("name"), query.get("profile") ?? undefined);
	if (!pkg || (query.has("profile") && pkg.profile !== query.get("profile")))
		return card("No such package in this report");
	const blockers = notBuilt(pkg) ? blockersOf(pkg) : [];
	const near = neighbours(pkg);
	const plan = pkg.plan && (pkg.plan.state === "waiting" && pkg.obstacles.length ? { ...pkg.plan, state: "blocked", reason: "" } : pkg.plan);
	return [
		card([pkg.name, quiet(pkg.version), !pkg.isOutside && stateLabel(pkg.state)],
			pkg.isOutside && html("p", { class: "quiet" }, "This site has no job of it."),
			plan && html("p", {}, planText(plan)),
			pkg.lag && html("div", {}, lagText(pkg.lag))),
		pkg.cause && failureCard(pkg.job),
		pkg.obstacles.length > 0 &&
			card("Why it cannot be built", pkg.obstacles.map((obstacle) => html("p", { class: "obstacle" }, obstacleText(obstacle)))),
		pkg.regression && regressionCard(pkg),
		pkg.problems.length > 0 && card(`${count(pkg.problems.length, "problem")} in the repository`,
			table([PROBLEM_COLUMNS[0], { title: "Kind", cell: (problem) => problem.kind }, PROBLEM_COLUMNS[1]], pkg.problems, 10)),
		blockers.length > 0 && card(`Waits for ${count(blockers.length, "failure")}`, table([NAME, BLOCKS, CAUSE, KEY_LINE], blockers, 10)),
		pkg.jobs.length > 0 && html("div", { class: "columns" }, html("div", {}, jobCard(pkg), replayCard(pkg.job)),
			card(["Stages", quiet(duration(pkg.seconds))], stageTable(pkg.job.stages))),
		!pkg.isOutside && needsCards(pkg),
		near.length > 1 && card("Dependencies", graph(near, pkg, 40)),
		pkg.blocks > 0 && card(`Blocks ${count(pkg.blocks, "package")}`, table([NAME, STATE], blockedBy([pkg]), 10)),
		pkg.jobs.length > 1 && historyCard(pkg),
	];
}
