// The dependency graph, drawn in columns: what a package needs stands to its left. An edge that passes a
// column has a lane of its own there, so it touches no package but those at its ends.
"use strict";

const GRAPH = {
	mostNodes: 120, rowHeight: 30, nodeHeight: 22, laneHeight: 7, leastGap: 48, mostGap: 200, letterWidth: 7.3,
	mostLetters: 28, sweeps: 6,
};

const svg = (tag, attributes, ...children) =>
	fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

// Gives each package a node with its column and its edges. The edge that closes a cycle is kept apart.
function graphNodes(shown) {
	const nodes = new Map(shown.map((pkg) => [pkg, { pkg, needs: [], closes: [], below: new Set() }]));
	const visit = (node) => {
		node.open = true;
		for (const needed of node.pkg.needs.map((pkg) => nodes.get(pkg)).filter(Boolean)) {
			if (needed.open === undefined)
				visit(needed);
			(needed.open ? node.closes : node.needs).push(needed);
		}
		node.open = false;
		node.column = Math.max(0, ...node.needs.map((needed) => needed.column + 1));
		for (const needed of node.needs)
			needed.below.forEach((lower) => node.below.add(lower));
		// An edge that a longer path implies would only add clutter.
		node.needs = node.needs.filter((needed) => !node.below.has(needed));
		node.needs.forEach((needed) => node.below.add(needed));
	};
	for (const node of nodes.values())
		if (node.open === undefined)
			visit(node);
	return [...nodes.values()];
}

function nodeLabel(pkg) {
	const name = pkg.name.length > GRAPH.mostLetters ? `${pkg.name.slice(0, GRAPH.mostLetters - 1)}…` : pkg.name;
	return `${!notBuilt(pkg) ? "✓" : isFailure(pkg) ? "✗" : "·"} ${name}`;
}

// An edge has a stop in each column from its left end to its right one. The edges of one needed package
// share their lanes, and branch off them. `closes` means that the left end needs the right one.
function routeEdges(nodes) {
	const stop = (fields) => Object.assign(fields, { left: new Set(), right: new Set(), y: 0 });
	nodes.forEach((node) => stop(Object.assign(node, { lanes: [] })));
	const edge = (from, to, closes) => {
		const lanes = closes ? [] : from.lanes;
		const stops = [from];
		for (let column = from.column + 1; column < to.column; column++)
			stops.push(lanes[column] ??= stop({ column }));
		stops.push(to);
		stops.slice(1).forEach((next, index) => {
			next.left.add(stops[index]);
			stops[index].right.add(next);
		});
		return { from, to, closes, stops };
	};
	return nodes.flatMap((node) => [...node.needs.map((needed) => edge(needed, node, false)),
		...node.closes.map((needed) => edge(node, needed, true))]);
}

// Puts each stop as near to its `wish` as the others allow: those that would overlap move as one block.
function stack(column) {
	const height = (stop) => stop.pkg ? GRAPH.rowHeight : GRAPH.laneHeight;
	const blocks = [];
	for (const stop of column.sort((a, b) => a.wish - b.wish)) {
		let block = { stops: [stop], height: height(stop), top: stop.wish - height(stop) / 2 };
		while (blocks.length && blocks.at(-1).top + blocks.at(-1).height > block.top) {
			const above = blocks.pop();
			const stops = [...above.stops, ...block.stops];
			const top = (above.top * above.stops.length + (block.top - above.height) * block.stops.length) / stops.length;
			block = { stops, height: above.height + block.height, top };
		}
		blocks.push(block);
	}
	for (const block of blocks) {
		let top = block.top;
		for (const stop of block.stops) {
			stop.y = top + height(stop) / 2;
			top += height(stop);
		}
	}
}

// Sweeps to and fro, and moves each stop to the middle of its neighbours, which keeps most edges from crossing.
function placeStops(stops) {
	const columns = [...groupBy(stops, (stop) => stop.column)].sort(([a], [b]) => a - b).map(([, column]) => column);
	for (let sweep = 0; sweep <= GRAPH.sweeps; sweep++) {
		const side = sweep % 2 ? "right" : "left";
		for (const column of side === "left" ? columns : [...columns].reverse()) {
			for (const stop of column)
				stop.wish = stop[side].size ? sum([...stop[side]].map((other) => other.y)) / stop[side].size : stop.y;
			stack(column);
		}
	}
	const top = Math.min(...stops.map((stop) => stop.y)) - GRAPH.rowHeight / 2;
	stops.forEach((stop) => stop.y -= top);
	let x = 2;
	for (const column of columns) {
		const width = 16 + GRAPH.letterWidth * Math.max(...column.map((stop) => stop.pkg ? nodeLabel(stop.pkg).length : 0));
		const climb = Math.max(0, ...column.flatMap((stop) => [...stop.right].map((next) => Math.abs(next.y - stop.y))));
		column.forEach((stop) => Object.assign(stop, { x, width }));
		x += width + Math.min(GRAPH.mostGap, GRAPH.leastGap + climb / 6);
	}
	return { width: x - GRAPH.leastGap + 2, height: Math.max(...stops.map((stop) => stop.y)) + GRAPH.rowHeight / 2 };
}

function drawEdge(edge) {
	const { from, to, closes, stops } = edge;
	// Two packages that need each other would have one line on top of the other.
	const level = (stop) => stop.y + (closes && stop.pkg ? 7 : 0);
	const steps = stops.slice(1).map((stop, index) => {
		const last = stops[index];
		const middle = (last.x + last.width + stop.x) / 2;
		return `C${middle} ${level(last)} ${middle} ${level(stop)} ${stop.x} ${level(stop)}${stop.pkg ? "" : `h${stop.width}`}`;
	});
	const [needed, user] = closes ? [to.pkg, from.pkg] : [from.pkg, to.pkg];
	edge.path = svg("path", {
		d: `M${from.x + from.width} ${level(from)}${steps.join("")}`,
		class: (isFailure(needed) || needed.state === "blocked") && notBuilt(user) && "blocking",
		"stroke-dasharray": closes && "4 3",
	}, svg("title", {}, `${user.name} needs ${needed.name}`));
	return edge.path;
}

function drawNode(node, edges, chosen) {
	const { pkg, x, y, width } = node;
	const link = svg("a", { href: packageAddress(pkg), "data-state": pkg.state, class: pkg === chosen && "chosen" },
		svg("title", {}, [pkg.name, pkg.profile, pkg.state, pkg.cause].filter(Boolean).join(", ")),
		svg("rect", { x, y: y - GRAPH.nodeHeight / 2, width, height: GRAPH.nodeHeight, rx: 5 }),
		svg("text", { x: x + 8, y: y + 4 }, nodeLabel(pkg)));
	for (const [event, lit] of [["mouseenter", true], ["mouseleave", false], ["focus", true], ["blur", false]])
		link.addEventListener(event, () => edges.filter((edge) => edge.from === node || edge.to === node)
			.forEach((edge) => edge.path.classList.toggle("lit", lit)));
	return link;
}

// Draws as many of the packages as stay legible, the first ones for choice.
function graph(wanted, chosen, most = GRAPH.mostNodes) {
	const nodes = graphNodes(wanted.slice(0, most));
	const edges = routeEdges(nodes);
	const size = placeStops([...new Set([...nodes, ...edges.flatMap((edge) => edge.stops)])]);
	return [
		html("p", { class: "quiet" }, "What a package needs stands to its left. Point at one to see its edges. ",
			edges.some((edge) => edge.closes) && "A dashed edge closes a cycle: its left end needs its right one. ",
			wanted.length > most && `Showing ${most} of ${count(wanted.length, "package")}; open one to go on from there.`),
		html("div", { class: "pan" },
			svg("svg", { class: "graph", ...size }, edges.map(drawEdge), nodes.map((node) => drawNode(node, edges, chosen)))),
	];
}

function graphView(shown) {
	// Where not all fit, the worst failures and what waits for them matter most.
	const matches = new Set(shown);
	const worst = shown.filter(isFailure).sort(mostBlockingFirst).slice(0, 5);
	const first = [...worst, ...blockedBy(worst).filter((pkg) => matches.has(pkg))];
	const rest = [...shown].sort((a, b) => b.users.length - a.users.length);
	return card("Dependency graph", graph([...new Set([...first, ...rest])]));
}
