import { readdirSync } from 'node:fs';
import { cpus, totalmem } from 'node:os';

// `npm run bench` runs every suite; `npm run bench -- scan ledger` runs those named.
const suites = readdirSync(new URL('suites', import.meta.url)).map((file) => file.replace(/\.ts$/, ''));
const requested = process.argv.slice(2);
const unknown = requested.find((name) => !suites.includes(name));
if (unknown) throw new Error(`unknown suite "${unknown}"; expected one of: ${suites.join(', ')}`);

console.log(`${cpus().length} x ${cpus()[0].model}, ${Math.round(totalmem() / 2 ** 30)} GiB, Node ${process.version}`);
for (const name of requested.length > 0 ? requested : ['scan', ...suites.filter((name) => name !== 'scan')]) {
  console.log(`\n${name}`);
  await import(`./suites/${name}.ts`);
}
