// @ts-check
// Spreads its time over JIT code, built-in functions and the garbage collector.

/** @typedef {{label: string, children: Tree[]}} Tree */

const DURATION_MS = 30_000;

/** @type {(depth: number) => Tree} */
const grow = (depth) => ({
  label: Math.random().toString(36),
  children: depth === 0 ? [] : [grow(depth - 1), grow(depth - 1)],
});

/** @type {(tree: Tree) => string[]} */
const labels = (tree) => [tree.label.replace(/\d+/g, "#"), ...tree.children.flatMap(labels)];

/** @type {(width: number, height: number) => number} */
const countPaths = (width, height) =>
  width === 0 || height === 0 ? 1 : countPaths(width - 1, height) + countPaths(width, height - 1);

for (const end = Date.now() + DURATION_MS; Date.now() < end; ) {
  labels(JSON.parse(JSON.stringify(grow(11)))).sort((a, b) => a.localeCompare(b));
  countPaths(10, 10);
}
