// `measure.mjs ROOT SCRIPT ARGUMENT...` runs the script's `serve` and saves V8's counts for ROOT.
import { accessSync, appendFileSync } from 'node:fs'
import { Session } from 'node:inspector'
import { pathToFileURL } from 'node:url'

const [root, script, ...rest] = process.argv.slice(2)
const { COACH_COVERAGE_FILE: output, COACH_NEXT_PLAY: nextPlay } = process.env
const prefix = `${pathToFileURL(root)}/`
const session = new Session()
session.connect()
session.post('Profiler.enable')
session.post('Profiler.startPreciseCoverage', { callCount: true, detailed: true })

// One line of JSON with what has run since the last call: [start, end, count] by file.
function take () {
  const files = {}
  session.post('Profiler.takePreciseCoverage', (_, { result }) => {
    for (const { url, functions } of result.filter(({ url }) => url.startsWith(prefix))) {
      files[decodeURIComponent(url.slice(prefix.length))] = functions
        .flatMap(({ ranges }) => ranges).map(r => [r.startOffset, r.endOffset, r.count])
    }
  })
  return `${JSON.stringify(files)}\n`
}

let loading = ''
const save = () => output && appendFileSync(output, loading + take())
// An error that nothing catches ends the process, and what ran until then still counts.
process.on('exit', save)
const { serve } = await import(pathToFileURL(script))
loading = take()
for (;;) {
  await serve(...rest)
  // Callbacks that the shutdown left behind belong to this play, not to the next.
  for (let turn = 0; turn < 4; turn++) await new Promise(setImmediate)
  if (!nextPlay) process.exit()
  save()
  accessSync(nextPlay)
}
