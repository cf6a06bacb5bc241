// aedes is a library. This is the program around it: `serve(CONFIG)` runs one broker to its end.
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { createServer } from 'node:net'
import { Aedes } from './source/aedes.js'

const read = file => JSON.parse(readFileSync(file, 'utf8'))

// The documented hooks, which refuse what a rules file lists: with an error if it gives a code.
function hooks (rules) {
  const refuses = (hook, subject) => rules[hook]?.refuse?.includes?.(subject ?? '')
  const answer = (hook, subject, done, yes) => {
    const returnCode = rules[hook]?.code
    if (!refuses(hook, subject)) done(null, yes)
    else done(returnCode ? Object.assign(new Error(), { returnCode }) : null, null)
  }
  const all = {
    preConnect: (client, packet, done) => answer('preConnect', packet.username, done, true),
    authenticate: (client, user, password, done) => answer('authenticate', user, done, true),
    authorizeSubscribe: (client, sub, done) => answer('authorizeSubscribe', sub.topic, done, sub),
    authorizePublish: (client, packet, done) => answer('authorizePublish', packet.topic, done),
    authorizeForward: (client, packet) => refuses('authorizeForward', packet.topic) ? null : packet
  }
  return Object.fromEntries(Object.entries(all).filter(([hook]) => hook in rules))
}

export async function serve (config) {
  const { rules, ...options } = read(config)
  const broker = await Aedes.createBroker({ ...options, ...hooks(rules ? read(rules) : {}) })
  const sockets = []
  const server = createServer(socket => sockets.push(broker.handle(socket).conn)).listen(1883)
  await once(process, 'SIGTERM')
  await new Promise(resolve => broker.close(resolve))
  for (const socket of sockets) socket.destroy()
  await once(server.close(), 'close')
}

if (process.argv.includes('--list-options')) {
  const plain = ([, value]) => ['number', 'boolean', 'string'].includes(typeof value)
  for (const [name] of Object.entries(new Aedes().opts).filter(plain)) console.log(name)
}
