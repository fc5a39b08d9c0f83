// What the page works out from data.js: each package's state, and who blocks whom.
"use strict";

const STATES = ["failed", "lost", "cancelled", "blocked", "running", "queued", "unbuilt", "ok"];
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
const notBuilt = (pkg) => pkg.state !== "ok";
const blockedBy = (failures) => reach(failures, "users", notBuilt);
const blockersOf = (pkg) => reach([pkg], "needs", notBuilt).filter(isFailure).sort(mostBlockingFirst);

function mostBlockingFirst(a, b) {
	return b.blocks - a.blocks || b.users.length - a.users.length || a.index - b.index;
}

const NO_JOB = { status: "unbuilt", stages: [], targets: [], artifacts: [], warnings: [], memory: 0 };

packages.forEach((pkg, index) => {
	const job = pkg.jobs[0] ?? NO_JOB;
	Object.assign(pkg, {
		index,
		job,
		state: job.status,
		cause: job.cause ?? "",
		seconds: jobSeconds(job),
		regressed: job.status === "failed" && pkg.jobs.some((earlier) => earlier.status === "ok"),
		needs: pkg.needs.map((other) => packages[other]),
		users: [],
		blocks: 0,
		walk: 0,
		words: [pkg.name, ...pkg.pkgnames, job.cause, job.text].join(" ").toLowerCase(),
	});
});
for (const pkg of packages)
	for (const needed of pkg.needs)
		needed.users.push(pkg);
for (const pkg of packages.filter(isFailure))
	pkg.blocks = blockedBy([pkg]).length;
for (const pkg of blockedBy(packages.filter(isFailure)))
	if (pkg.state === "unbuilt")
		pkg.state = "blocked";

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
	const words = (query.get("q") ?? "").toLowerCase().split(/\s+/).filter(Boolean);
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
