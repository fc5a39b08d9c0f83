// What the page works out from data.js: each package's state, and who blocks whom.
"use strict";

const STATES = ["failed", "lost", "cancelled", "blocked", "running", "queued", "unbuilt", "blacklisted", "held", "ok"];
const packages = report.packages;

const isFailure = (pkg) => pkg.state === "failed" || pkg.state === "lost";
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const distinct = (values) => [...new Set(values)].filter(Boolean).sort();
const jobSeconds = (job) => sum(job.stages.map((stage) => stage.seconds));

// What `starts` reach through `edges`, nearest first, passing only packages that `passes` accepts.
let walks = 0;
function reach(starts, edges, passes = () => true) {
	const walk = ++walks;
	const queue = [...starts];
	for (const pkg of starts)
		pkg.walk = walk;
	for (const pkg of queue) {
		for (const next of pkg[edges]) {
			if (next.walk !== walk && passes(next)) {
				next.walk = walk;
				queue.push(next);
			}
		}
	}
	return queue.slice(starts.length);
}

// A package that is built waits for nothing, and shields those that need it.
const notBuilt = (pkg) => pkg.state !== "ok" && pkg.state !== "held";
const blockedBy = (failures) => reach(failures, "users", notBuilt);
const blockersOf = (pkg) => reach([pkg], "needs", notBuilt).filter(isFailure).sort(mostBlockingFirst);

// Those that at least one of the failures blocks, which may be another of them.
function blockedByAny(failures) {
	const members = new Set(failures);
	return [...blockedBy(failures), ...failures.filter((pkg) => reach([pkg], "needs", notBuilt).some((other) => members.has(other)))];
}

function mostBlockingFirst(a, b) {
	return b.blocks - a.blocks || b.users.length - a.users.length || a.index - b.index;
}

const NO_JOB = { status: "unbuilt", stages: [], targets: [], artifacts: [], warnings: [], memory: 0 };

// Only the plan knows of a step whose job has left no record.
function jobOfPlan({ state, reason } = {}) {
	if (state === "failed")
		return { ...NO_JOB, status: state, cause: "no-record", text: reason };
	if (state === "built")
		return { ...NO_JOB, status: "held" };
	return ["blocked", "running", "queued", "blacklisted", "held"].includes(state) ? { ...NO_JOB, status: state } : NO_JOB;
}

function prepare(pkg, index) {
	const job = pkg.jobs[0] ?? jobOfPlan(pkg.plan);
	return Object.assign(pkg, {
		index,
		job,
		state: job.status,
		cause: job.cause ?? "",
		seconds: jobSeconds(job),
		needs: pkg.needs.map((other) => packages[other]),
		users: [],
		obstacles: [],
		problems: [],
		blocks: 0,
		walk: 0,
		words: [pkg.name, ...pkg.pkgnames, job.cause, job.text].join(" ").toLowerCase(),
	});
}

packages.forEach(prepare);
for (const pkg of packages)
	for (const needed of pkg.needs)
		needed.users.push(pkg);
for (const pkg of packages.filter(isFailure))
	pkg.blocks = blockedBy([pkg]).length;
for (const obstacle of report.obstacles) {
	obstacle.blocks = obstacle.blocks.map((index) => packages[index]);
	for (const pkg of obstacle.blocks) {
		pkg.obstacles.push(obstacle);
		pkg.words += ` ${obstacle.dependency ?? "cycle"}`.toLowerCase();
	}
}
for (const pkg of [...blockedBy(packages.filter(isFailure)), ...packages.filter((other) => other.obstacles.length)])
	if (pkg.state === "unbuilt")
		pkg.state = "blocked";

// A package that only upstream or the repository has gets a page and can be found, but is in no list or total.
const byName = groupBy(packages, (pkg) => pkg.name);
const byPkgname = new Map(packages.flatMap((pkg) => pkg.pkgnames.map((name) => [name, pkg])));
function packagesNamed(name) {
	if (!byName.has(name))
		byName.set(name, [prepare({ name, isOutside: true, pkgnames: [], needs: [], others: [], jobs: [] })]);
	return byName.get(name);
}
function findPackage(name, profile = report.lag?.profile) {
	return byName.get(name)?.find((pkg) => pkg.profile === profile) ?? byName.get(name)?.[0] ?? byPkgname.get(name);
}
for (const lag of report.lag?.packages ?? []) {
	packagesNamed(lag.pkgbase);
	findPackage(lag.pkgbase).lag = lag;
}
for (const problem of report.check?.problems ?? []) {
	if (problem.pkgbase)
		packagesNamed(problem.pkgbase);
	problem.owner = findPackage(problem.pkgbase || problem.package);
	problem.owner?.problems.push(problem);
}
for (const note of report.check?.notes ?? [])
	note.owner = findPackage(note.pkgbase || note.package);

const searchWords = (query) => (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);

// Every package that has the text in one of its names: the very name first, then those that start with it.
function searchNames(text) {
	const rank = (name) => name === text ? 0 : name.startsWith(text) ? 1 : name.includes(text) ? 2 : 3;
	const found = [[], [], [], []];
	for (const named of byName.values())
		for (const pkg of named) {
			pkg.names ??= [pkg.name, ...pkg.pkgnames, ...pkg.problems.map((problem) => problem.package ?? "")]
				.map((name) => name.toLowerCase());
			found[Math.min(...pkg.names.map(rank))].push(pkg);
		}
	return found.slice(0, 3).flat();
}

// The values that each drop-down filter can match in a package.
const FACETS = {
	state: (pkg) => [pkg.state],
	cause: (pkg) => [pkg.cause],
	target: (pkg) => pkg.job.targets,
	profile: (pkg) => [pkg.profile],
	host: (pkg) => [pkg.job.host],
};
const manyProfiles = distinct(packages.map((pkg) => pkg.profile)).length > 1;

function filterPackages(query) {
	const words = searchWords(query);
	const facets = Object.keys(FACETS).filter((name) => query.get(name));
	return packages.filter((pkg) => words.every((word) => pkg.words.includes(word)) &&
		facets.every((name) => FACETS[name](pkg).includes(query.get(name))));
}

function groupBy(items, keyOf) {
	const groups = new Map();
	for (const item of items) {
		const key = keyOf(item);
		if (!groups.has(key))
			groups.set(key, []);
		groups.get(key).push(item);
	}
	return groups;
}
