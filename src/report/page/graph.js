// The dependency graph, drawn in columns: what a package needs stands to its left.
"use strict";

const GRAPH = { mostNodes: 120, rowHeight: 30, nodeHeight: 22, gap: 44, letterWidth: 7.3, mostLetters: 28 };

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
	return `${pkg.state === "ok" ? "✓" : isFailure(pkg) ? "✗" : "·"} ${name}`;
}

// Orders each column by the rows of what it needs, which keeps most edges from crossing.
function placeNodes(nodes) {
	const columns = groupBy(nodes, (node) => node.column);
	const pull = (node) => sum(node.needs.map((needed) => needed.y)) / (node.needs.length || 1);
	let x = 2;
	for (let index = 0; index < columns.size; index++) {
		const column = columns.get(index).sort((a, b) => pull(a) - pull(b));
		const width = 16 + GRAPH.letterWidth * Math.max(...column.map((node) => nodeLabel(node.pkg).length));
		column.forEach((node, row) => Object.assign(node, { x, y: 2 + row * GRAPH.rowHeight, width }));
		x += width + GRAPH.gap;
	}
	return { width: x - GRAPH.gap + 2, height: Math.max(...nodes.map((node) => node.y)) + GRAPH.rowHeight };
}

function drawEdge(from, to, closesCycle) {
	const [x1, y1, x2, y2] = [from.x + from.width, from.y + GRAPH.nodeHeight / 2, to.x, to.y + GRAPH.nodeHeight / 2];
	const bend = GRAPH.gap / 2;
	const path = svg("path", {
		d: `M${x1} ${y1}C${x1 + bend} ${y1} ${x2 - bend} ${y2} ${x2} ${y2}`,
		class: (isFailure(from.pkg) || from.pkg.state === "blocked") && notBuilt(to.pkg) && "blocking",
		"stroke-dasharray": closesCycle && "4 3",
	});
	return { path, ends: [from, to] };
}

function drawNode(node, edges, chosen) {
	const { pkg, x, y, width } = node;
	const link = svg("a", { href: packageAddress(pkg), "data-state": pkg.state, class: pkg === chosen && "chosen" },
		svg("title", {}, [pkg.name, pkg.profile, pkg.state, pkg.cause].filter(Boolean).join(", ")),
		svg("rect", { x, y, width, height: GRAPH.nodeHeight, rx: 5 }),
		svg("text", { x: x + 8, y: y + 15 }, nodeLabel(pkg)));
	for (const [event, lit] of [["mouseenter", true], ["mouseleave", false]])
		link.addEventListener(event, () => edges.filter((edge) => edge.ends.includes(node))
			.forEach((edge) => edge.path.classList.toggle("lit", lit)));
	return link;
}

// Draws as many of the packages as stay legible, the first ones for choice.
function graph(wanted, chosen, most = GRAPH.mostNodes) {
	const nodes = graphNodes(wanted.slice(0, most));
	const size = placeNodes(nodes);
	const edges = nodes.flatMap((node) => [...node.needs.map((needed) => drawEdge(needed, node, false)),
		...node.closes.map((needed) => drawEdge(needed, node, true))]);
	return [
		html("p", { class: "quiet" }, "What a package needs stands to its left. ",
			wanted.length > most && `Showing ${most} of ${count(wanted.length, "package")}; open one to go on from there.`),
		svg("svg", { class: "graph", ...size }, edges.map((edge) => edge.path),
			nodes.map((node) => drawNode(node, edges, chosen))),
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
