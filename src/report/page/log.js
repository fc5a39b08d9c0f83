// A job's log, opened at its key line. Each log is a script of its own, which a page can load from a
// folder as well as from a server, and which calls showLog().
"use strict";

let awaitedLog = null;

function logLine(job, number, text) {
	const line = printable(text);
	const kinds = ["line", line.startsWith("==> ") && "step", number === job.line && "key"];
	return html("div", { id: `line-${number}`, class: kinds.filter(Boolean).join(" ") },
		html("a", { href: logAddress(job, number), tabindex: -1 }, number), html("span", {}, line));
}

// The note that stands for the lines that the page lacks, and says which was asked for.
function explainAbsence(number) {
	const gap = inView(".gap").find((node) => number >= node.dataset.first && number <= node.dataset.last);
	const note = html("b", { class: "absent", role: "status" },
		gap ? ` Line ${number} is one of them.` : `This log has no line ${number}.`);
	(gap ?? awaitedLog.node.appendChild(html("div", { class: "gap past-end" }))).append(note);
	return note.parentNode;
}

function goToLine(job, query) {
	inView(".chosen").forEach((node) => node.classList.remove("chosen"));
	inView(".past-end, .absent").forEach((node) => node.remove());
	const number = Number(query.get("line")) || job.line;
	const line = number ? element(`line-${number}`) ?? explainAbsence(number) : awaitedLog.node.lastChild;
	line.classList.toggle("chosen", query.has("line"));
	line.scrollIntoView({ block: line.offsetHeight < innerHeight / 3 ? "center" : "start" });
}

function showLog(log) {
	if (awaitedLog?.job.log !== log.name)
		return;
	const { job, node } = awaitedLog;
	const gap = (text, attributes) => html("div", { class: "gap", ...attributes }, text);
	let next = 1;
	node.replaceChildren();
	if (log.altered)
		node.append(gap("This log does not match the hash in its record."));
	for (const part of log.parts) {
		if (part.first > next)
			node.append(gap(`${count(part.first - next, "line")} left out here; the plain text has them all.`,
				{ "data-first": next, "data-last": part.first - 1 }));
		fill(node, {}, part.lines.map((text, index) => logLine(job, part.first + index, text)));
		next = part.first + part.lines.length;
	}
	if (next === 1)
		node.append(gap("The log is empty."));
	awaitedLog.isLoaded = true;
	goToLine(job, route().query);
	if (visit.top !== undefined)
		returnTo(visit);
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
	if (awaitedLog.isLoaded)
		goToLine(awaitedLog.job, query);
	return true;
}
