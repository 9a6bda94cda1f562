import { execFileSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { createTempDirectory } from '../support/environment.ts';

const OPENSSL_CONFIG = `[req]
distinguished_name = none
[none]
[root]
basicConstraints = critical,CA:true
keyUsage = critical,keyCertSign
[signer]
extendedKeyUsage = critical,timeStamping
[tsa]
default_tsa = own
[own]
serial = serial
signer_cert = signer.pem
signer_key = signer.key
signer_digest = sha256
default_policy = 1.2.3.4.1
digests = sha256
ess_cert_id_alg = sha256
`;

/** Creates a time-stamp authority that runs `openssl ts`, with its own root. All instances use the same names. */
export function createAuthority(signerKey = ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256']) {
  const cwd = createTempDirectory();
  const runOpenssl = (...args) => execFileSync('openssl', args, { cwd, stdio: 'pipe' });
  writeFileSync(join(cwd, 'config'), OPENSSL_CONFIG);
  const createCertificate = (name, key, ...extraArgs) =>
    runOpenssl(
      ...`req -x509 -config config -extensions ${name} -nodes -subj /CN=${name} -set_serial 1`.split(' '),
      '-newkey',
      ...key,
      '-keyout',
      `${name}.key`,
      '-out',
      `${name}.pem`,
      ...extraArgs,
    );
  createCertificate('root', ['ec', '-pkeyopt', 'ec_paramgen_curve:P-256']);
  createCertificate('signer', signerKey, '-CA', 'root.pem', '-CAkey', 'root.key');

  function createReply(request, ...extraArgs) {
    writeFileSync(join(cwd, 'request'), request);
    runOpenssl('ts', '-reply', '-config', 'config', '-queryfile', 'request', '-out', 'reply', ...extraArgs);
    return readFileSync(join(cwd, 'reply'));
  }

  /** Serves the authority on a loopback port while `callback` runs. */
  async function runWithServer(callback) {
    const server = createServer(async (request, response) => {
      const isQuery = request.url === '/' && request.headers['content-type'] === 'application/timestamp-query';
      response.writeHead(isQuery ? 200 : 404).end(isQuery ? createReply(await buffer(request)) : '');
    }).listen(0, '127.0.0.1');
    await once(server, 'listening');
    return callback(`http://127.0.0.1:${server.address().port}/`).finally(() => server.close());
  }

  return {
    root: join(cwd, 'root.pem'),
    signer: join(cwd, 'signer.pem'),
    runOpenssl,
    reply: createReply,
    runWithServer,
  };
}
