// Pieces that the views share. Text only ever enters the page as text nodes and attribute values.
"use strict";

function fill(node, attributes, children) {
	for (const [name, value] of Object.entries(attributes))
		if (value !== undefined && value !== false)
			node.setAttribute(name, value);
	for (const child of children.flat(Infinity))
		if (child || child === 0)
			node.append(child);
	return node;
}

const html = (tag, attributes = {}, ...children) => fill(document.createElement(tag), attributes, children);
const quiet = (...children) => html("span", { class: "quiet" }, children);
const card = (heading, ...children) =>
	html("section", { class: "card" }, heading && html("h2", {}, heading), children);

// Drops terminal escapes, and shows the characters that could hide or reorder text.
function printable(text) {
	return text
		.replace(/\x1b(\[[0-?]*[ -/]*[@-~]|\][^\x07\x1b]*(\x07|\x1b\\)|[()][0-9A-Z])/g, "")
		.replace(/\r+$/, "").replace(/\r/g, "\n")
		.replace(/[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]/g, "\ufffd");
}

const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;
const moment = (time) => time ? time.replace("T", " ").replace(/:\d\dZ$/, "") : "";

function duration(seconds) {
	const whole = Math.round(seconds);
	const two = (number) => String(number).padStart(2, "0");
	if (whole < 10)
		return `${seconds.toFixed(1)} s`;
	if (whole < 60)
		return `${whole} s`;
	if (whole < 3600)
		return `${Math.floor(whole / 60)} min ${two(whole % 60)} s`;
	return `${Math.floor(whole / 3600)} h ${two(Math.floor(whole / 60) % 60)} min`;
}

function bytes(size) {
	if (size >= 2 ** 30)
		return `${(size / 2 ** 30).toFixed(1)} GiB`;
	return size >= 2 ** 20 ? `${Math.round(size / 2 ** 20)} MiB` : `${Math.ceil(size / 1024)} KiB`;
}

// The view and its settings live in the fragment, so that every state of the page has an address.
function address(view, settings = {}, base = "") {
	const query = new URLSearchParams(base);
	for (const [name, value] of Object.entries(settings)) {
		if (value)
			query.set(name, value);
		else
			query.delete(name);
	}
	return `#${view}${query.toString() && "?"}${query}`;
}

const packageAddress = (pkg) => address("package", { name: pkg.name, profile: manyProfiles && pkg.profile });
const logAddress = (job, line) => address("log", { job: job.job, line });
const stateLabel = (state) => html("span", { class: "state", "data-state": state }, state);
const tags = (texts) => texts.map((text) => html("span", { class: "tag" }, text));

function packageLink(pkg) {
	return [html("a", { href: packageAddress(pkg) }, pkg.name), " ",
		tags([manyProfiles && pkg.profile, pkg.regression && "built before"].filter(Boolean))];
}

function keyLine(job) {
	const text = html("code", {}, printable(job.text || "no key line was found"));
	return job.log ? html("a", { class: "key-line", href: logAddress(job), title: "Open the log here" }, text) : text;
}

// Parts are {size, title} with a state or a colour. `share` is the bar's part of the full width.
function bar(parts, share = 1) {
	const total = sum(parts.map((part) => part.size)) || 1;
	const node = html("div", { class: "bar" }, parts.map((part) => {
		const piece = html("span", { title: part.title, "data-state": part.state });
		piece.style.flexGrow = 1000 * part.size / total;
		piece.style.background = part.colour ?? "";
		return piece;
	}));
	node.style.width = `${100 * share}%`;
	return html("div", { class: "track" }, node);
}

const stageNames = [...new Set(packages.flatMap((pkg) => pkg.job.stages.map((stage) => stage.name)))];

function stagePart(stage) {
	// Steps of the golden angle keep neighbouring stages apart, however many there are.
	const hue = 215 + 137.5 * (stageNames.indexOf(stage.name) - stageNames.indexOf("build"));
	return { size: stage.seconds, title: `${stage.name}: ${duration(stage.seconds)}`, colour: `hsl(${hue} 55% 55%)` };
}

function stageTable(stages) {
	const longest = stages.reduce((most, stage) => Math.max(most, stage.seconds), 0) || 1;
	return table([
		{ title: "Stage", cell: (stage) => stage.name },
		{ title: "Time", class: "number", cell: (stage) => duration(stage.seconds) },
		{ title: "", class: "wide", cell: (stage) => bar([stagePart(stage)], stage.seconds / longest) },
	], stages);
}

let tablesMade = 0;

// Columns are {title, cell, class, order}. Rows past the first `step` are made only when asked for.
function table(columns, rows, step = 100) {
	const number = tablesMade++;
	const body = html("tbody");
	const more = html("button", { class: "more", type: "button" }, "Show more");
	const footer = html("div", { class: "footer" }, more, quiet());
	// On a narrow screen a row has no heads above it, and its cells show their own.
	const cell = (column, row) => html("td", { class: column.class, "data-title": column.label ?? column.title }, column.cell(row));
	const extend = (size) => {
		for (const row of rows.slice(body.rows.length, size))
			body.append(html("tr", {}, columns.map((column) => cell(column, row))));
		footer.lastChild.textContent = `${body.rows.length.toLocaleString("en")} of ${rows.length.toLocaleString("en")} shown`;
		footer.hidden = body.rows.length === rows.length;
	};
	more.addEventListener("click", () => {
		const first = body.rows.length;
		extend(visit.rows[number] = first + 250);
		body.rows[first].querySelector("a")?.focus({ preventScroll: true });
	});
	extend(visit.rows[number] ?? step);
	const heads = columns.map((column) => html("th", { class: column.class, "aria-sort": column.order }, column.title));
	return [html("table", {}, html("thead", {}, html("tr", {}, heads)), body), footer];
}

const separated = (items, separator = ", ") => items.flatMap((item, index) => index ? [separator, item] : [item]);
