// A job's log, opened at its key line. Each log is a script of its own, which a page can load from a
// folder as well as from a server, and which calls showLog().
"use strict";

let awaitedLog = null;

function logLine(job, number, text) {
	const line = printable(text);
	const kinds = ["line", line.startsWith("==> ") && "step", number === job.line && "key"];
	return html("div", { id: `line-${number}`, class: kinds.filter(Boolean).join(" ") },
		html("a", { href: logAddress(job, number) }, number), html("span", {}, line));
}

function goToLine(job, query) {
	const wanted = document.getElementById(`line-${query.get("line")}`);
	document.querySelector(".line.chosen")?.classList.remove("chosen");
	wanted?.classList.add("chosen");
	const line = wanted ?? document.querySelector(".line.key") ?? document.querySelector(".log > :last-child");
	line?.scrollIntoView({ block: "center" });
}

function showLog(log) {
	if (awaitedLog?.job.log !== log.name)
		return;
	const { job, node } = awaitedLog;
	const gap = (text) => html("div", { class: "gap" }, text);
	let next = 1;
	node.replaceChildren();
	if (log.altered)
		node.append(gap("This log does not match the hash in its record."));
	for (const part of log.parts) {
		if (part.first > next)
			node.append(gap(`${count(part.first - next, "line")} left out here; the plain text has them all.`));
		fill(node, {}, part.lines.map((text, index) => logLine(job, part.first + index, text)));
		next = part.first + part.lines.length;
	}
	if (next === 1)
		node.append(gap("The log is empty."));
	goToLine(job, route().query);
}

function logView(query) {
	const isWanted = (job) => job.job === query.get("job") && job.log;
	const pkg = packages.find((other) => other.jobs.some(isWanted));
	if (!pkg)
		return card("No such log in this report");
	const job = pkg.jobs.find(isWanted);
	const node = html("div", { class: "log" }, html("div", { class: "gap" }, "Loading…"));
	const script = html("script", { src: `logs/${job.log}.js` });
	script.addEventListener("error", () => node.firstChild.replaceChildren("The log is gone. Reload the page."));
	awaitedLog = { job, node };
	return [
		html("div", { class: "log-head" },
			html("h2", {}, html("a", { href: packageAddress(pkg) }, pkg.name), stateLabel(job.status), quiet(job.cause)),
			job.line > 0 && html("a", { href: logAddress(job, job.line) }, `Key line ${job.line}`),
			html("a", { href: `logs/${job.log}.txt` }, "Plain text"),
			quiet(job.job),
			job.hint && html("p", { class: "hint" }, printable(job.hint))),
		node,
		script,
	];
}

// A link to a line of the open log only scrolls.
function scrollOpenLog(query) {
	if (!awaitedLog?.node.isConnected || awaitedLog.job.job !== query.get("job"))
		return false;
	goToLine(awaitedLog.job, query);
	return true;
}
