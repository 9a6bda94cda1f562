import { parseAst } from 'vitest/node';

export interface Mutant {
  readonly kind: 'cause' | 'gate' | 'method' | 'signal' | 'operand' | 'if';
  readonly file: string;
  readonly line: number;
  readonly text: string;
  /** Character offsets in the source. */
  readonly start: number;
  readonly end: number;
}

interface Node {
  readonly type: string;
  readonly start: number;
  readonly end: number;
  // biome-ignore lint/suspicious/noExplicitAny: a syntax tree is traversed by property name.
  readonly [property: string]: any;
}

/** The global that holds the index of the active mutant. */
export const ACTIVE_MUTANT_GLOBAL = 'unstompMutant';

/**
 * Guards each rule and clause of `source` with a runtime condition, so that one build contains every mutant.
 * @param mutants Receives one entry per condition. The index of an entry activates its mutant.
 */
export function instrumentSource(source: string, file: string, mutants: Mutant[]): string {
  const insertions: [offset: number, text: string][] = [];

  function registerMutant(kind: Mutant['kind'], node: Node, text = source.slice(node.start, node.end)): string {
    const { start, end } = node;
    const line = source.slice(0, start).split('\n').length;
    return `globalThis.${ACTIVE_MUTANT_GLOBAL} === ${mutants.push({ kind, file, line, start, end, text: text.replace(/\s+/g, ' ') }) - 1}`;
  }

  /** Returns the code to insert before `node` to disable it, if any. `))` closes that code. */
  function createPrefix(node: Node, parent: Node): string | undefined {
    if (parent.type === 'IfStatement' && parent.test === node) return `(${registerMutant('if', node)} ? false : (`;
    if (parent.type === 'LogicalExpression' && parent.operator !== '??' && node.operator !== parent.operator)
      return `(${registerMutant('operand', node)} ? ${parent.operator === '&&'} : (`;
    if (parent.init !== node || getTypeName(parent.id?.typeAnnotation) !== 'Cause') return undefined;
    const test = `(context) => (${registerMutant('cause', node, parent.id.name)} ? 'refuted' : original.test(context))`;
    return `(((original) => ({ ...original, test: ${test} }))(`;
  }

  function visit(node: Node, parent?: Node): void {
    const prefix = parent && createPrefix(node, parent);
    if (prefix) insertions.push([node.start, prefix]);
    if (node.type === 'FunctionDeclaration' && getTypeName(node.returnType) === 'GateEvaluation') {
      const condition = registerMutant('gate', node, node.id.name);
      insertions.push([node.body.start + 1, `if (${condition}) return { result: 'pass', steps: [] };`]);
    }
    if (node.type === 'VariableDeclarator') instrumentEntries(node.init, node.id.name);
    for (const child of Object.values(node).flat()) if (child?.type) visit(child, node);
    if (prefix) insertions.push([node.end, '))']);
  }

  /** Wraps each method or signal immediately after its table is declared, before any code reads the table. */
  function instrumentEntries(table: Node, name: string): void {
    if (name !== 'METHODS' && name !== 'RANK_SIGNALS') return;
    for (const entry of table.properties) {
      const key = entry.key.name ?? entry.key.value;
      const [target, property] = name === 'RANK_SIGNALS' ? [`RANK_SIGNALS['${key}']`, 'matches'] : ['METHODS', key];
      const condition = registerMutant(name === 'RANK_SIGNALS' ? 'signal' : 'method', entry, key);
      const wrapped = `((original) => (input) => (${condition} ? undefined : original(input)))(${target}['${property}'])`;
      insertions.push([table.end, `;${target}['${property}'] = ${wrapped}`]);
    }
  }

  visit(parseAst(source, { lang: 'ts' }) as unknown as Node);
  // The sort is stable, so outer conditions open before inner ones and close after them.
  const sorted = insertions.toSorted(([a], [b]) => a - b);
  const segments = sorted.map(([offset, text], index) => source.slice(sorted[index - 1]?.[0] ?? 0, offset) + text);
  return segments.join('') + source.slice(sorted.at(-1)?.[0] ?? 0);
}

function getTypeName(annotation: Node | undefined): string | undefined {
  return annotation?.typeAnnotation.typeName?.name;
}
