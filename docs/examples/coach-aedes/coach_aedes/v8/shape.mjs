// `shape.mjs ROOT` prints the functions of the files in ROOT, with their statements and branches.
// V8 counts ranges of characters, so a probe is a pair of offsets. It has run if the count at the
// first is greater than that at the second; -1 stands for a count of zero.
import { readFileSync, readdirSync } from 'node:fs'
import { parse } from 'acorn'

const root = process.argv[2]
const functions = []
const EXIT = -1

const children = node => Object.values(node).flat().filter(child => child?.type)
const isFunction = node => node.type.includes('Function')
const family = node => [node, ...(isFunction(node) ? [] : children(node).flatMap(family))]

function addFunction (file, text, node, name) {
  const { start, end } = node.loc
  const statements = []
  const index = functions.push({ file, name, first: start.line, last: end.line, statements }) - 1

  function statement (at, parts, next) {
    const nodes = parts.filter(Boolean).flatMap(family)
    const made = {
      line: at.loc.start.line,
      probe: [at.start, -1],
      next,
      names: nodes.filter(each => each.type === 'Identifier').map(each => each.name),
      constants: nodes.filter(each => each.type === 'Literal').map(each => each.value),
      defines: nodes.filter(isFunction).map(each => {
        const holder = nodes.find(other => [other.value, other.init].includes(each))
        return addFunction(file, text, each, (each.id ?? holder?.key ?? holder?.id)?.name ?? name)
      })
    }
    return statements.push(made) - 1
  }

  function guard (at, test, arms) {
    const made = statement(at, [test, ...arms.map(arm => arm.test)], arms.map(arm => arm.next))
    const condition = text.slice(test.start, test.end).replace(/\s+/g, ' ')
    Object.assign(statements[made], { condition, arms: arms.map(arm => [arm.label, arm.probe]) })
    return made
  }

  const list = (nodes, next, out) => nodes.reduceRight((after, at) => flow(at, after, out), next)

  // Adds a statement that goes on to `next`, or to `out` on a break. Returns where it starts.
  function flow (at, next, out) {
    switch (at.type) {
      case 'BlockStatement': case 'Program':
        return list(at.body, next, out)
      case 'IfStatement': {
        const { consequent: yes, alternate: no } = at
        return guard(at, at.test, [
          { label: 'true', probe: [yes.start, -1], next: flow(yes, next, out) },
          { label: 'false', probe: [at.start, yes.start], next: no ? flow(no, next, out) : next }
        ])
      }
      case 'SwitchStatement': {
        let after = next
        return guard(at, at.discriminant, at.cases.toReversed().map(({ test, start, consequent }) => ({
          test,
          label: test ? `case ${text.slice(test.start, test.end)}` : 'default',
          probe: [start, -1],
          next: (after = list(consequent, after, next))
        })).reverse())
      }
      case 'TryStatement': {
        const after = at.finalizer ? flow(at.finalizer, next, out) : next
        const parts = [at.block, at.handler?.body].filter(Boolean)
        return statement(at, [], parts.map(part => flow(part, after, out)))
      }
      case 'FunctionDeclaration':
        addFunction(file, text, at, at.id.name)
        return next
      case 'ExportNamedDeclaration':
        return at.declaration ? flow(at.declaration, next, out) : next
      case 'ImportDeclaration':
        return next
      case 'ReturnStatement': case 'ThrowStatement':
        return statement(at, [at], [EXIT])
      case 'BreakStatement':
        return statement(at, [], [out])
    }
    if (!/^(For|While|DoWhile|Labeled)/.test(at.type)) return statement(at, [at], [next])
    return statement(at, [at.init, at.test, at.right], [flow(at.body, next, next), next])
  }

  functions[index].entry = flow(isFunction(node) ? node.body : node, EXIT, EXIT)
  return index
}

for (const file of readdirSync(root, { recursive: true }).filter(f => f.endsWith('.js')).sort()) {
  const text = readFileSync(`${root}/${file}`, 'utf8')
  const tree = parse(text, { ecmaVersion: 'latest', sourceType: 'module', locations: true })
  addFunction(file, text, tree, '<module>')
}
console.log(JSON.stringify(functions))
