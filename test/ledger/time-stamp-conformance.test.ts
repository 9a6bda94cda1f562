import { execFileSync, spawnSync } from 'node:child_process';
import { constants, createHash, generateKeyPairSync, sign, X509Certificate } from 'node:crypto';
import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fromBER, Integer, ObjectIdentifier } from 'asn1js';
import { Certificate } from 'pkijs';
import { describe, expect, test } from 'vitest';
import { UnstompError } from '../../src/core/errors.ts';
import { createTimeStampRequest, extractToken, verifyToken } from '../../src/ledger/time-stamp/token.ts';
import { runUnstomp } from '../support/cli.ts';
import { createTempDirectory, getCorpusPath, hasCorpus, hasPrograms } from '../support/environment.ts';
import { createAuthority } from './authority.ts';

const CHECKPOINT = 'example/log\n1\nAAAA\n';
const TSA_USAGE = 'extendedKeyUsage = critical,timeStamping';
const CA_CONSTRAINT = 'basicConstraints = critical,CA:true';
const UNKNOWN_CRITICAL_EXTENSION = '1.2.3.4.5 = critical,ASN1:NULL';
const OID = {
  contentType: '1.2.840.113549.1.9.3',
  data: '1.2.840.113549.1.7.1',
  ecdsaWithSha256: '1.2.840.10045.4.3.2',
  md5: '1.2.840.113549.2.5',
  messageDigest: '1.2.840.113549.1.9.4',
  sha1: '1.3.14.3.2.26',
  sha256: '2.16.840.1.101.3.4.2.1',
  sha512: '2.16.840.1.101.3.4.2.3',
  'sha3-256': '2.16.840.1.101.3.4.2.8',
  shake256: '2.16.840.1.101.3.4.2.18',
  signedData: '1.2.840.113549.1.7.2',
  signingCertificate: '1.2.840.113549.1.9.16.2.12',
  signingCertificateV2: '1.2.840.113549.1.9.16.2.47',
  tstInfo: '1.2.840.113549.1.9.16.1.4',
  unknown: '1.2.3.4.5',
};

function encodeDer(tag, ...contents) {
  const body = Buffer.concat(contents.flat().map((content) => Buffer.from(content)));
  const size = body.length;
  const length = size < 128 ? [size] : size < 256 ? [0x81, size] : [0x82, size >> 8, size & 0xff];
  return Buffer.concat([Buffer.from([tag, ...length]), body]);
}

const encodeSequence = (...contents) => encodeDer(0x30, ...contents);
const encodeSet = (...contents) => encodeDer(0x31, ...contents);
const encodeOctets = (bytes) => encodeDer(0x04, bytes);
const encodeInteger = (value) => Buffer.from(new Integer({ value }).toBER());
const encodeOid = (value) => Buffer.from(new ObjectIdentifier({ value }).toBER());
const encodeAlgorithm = (oid, ...parameters) => encodeSequence(encodeOid(oid), ...parameters);
const encodeAttribute = (oid, ...values) => encodeSequence(encodeOid(oid), encodeSet(...values));
const encodeHashAlgorithm = (name) => encodeAlgorithm(OID[name], name === 'shake256' ? encodeInteger(512) : []);
const encodeDirectoryName = (commonName) =>
  encodeDer(0xa4, encodeSequence(encodeSet(encodeSequence(encodeOid('2.5.4.3'), encodeDer(0x0c, commonName)))));
const computeHash = (name, data) =>
  createHash(name, name === 'shake256' ? { outputLength: 64 } : {})
    .update(data)
    .digest();

function encodePssAlgorithm(maskHash) {
  return encodeAlgorithm(
    '1.2.840.113549.1.1.10',
    encodeSequence(
      encodeDer(0xa0, encodeHashAlgorithm('sha256')),
      encodeDer(0xa1, encodeAlgorithm('1.2.840.113549.1.1.8', encodeHashAlgorithm(maskHash))),
      encodeDer(0xa2, encodeInteger(32)),
    ),
  );
}

function encodeEssCertId(certificate, { hash = 'sha256', isExplicit = false, issuerSerial = [] } = {}) {
  return encodeSequence(
    isExplicit ? encodeHashAlgorithm(hash) : [],
    encodeOctets(computeHash(hash, certificate.x509.raw)),
    issuerSerial,
  );
}

const encodeEssV1 = (certificate) =>
  encodeAttribute(
    OID.signingCertificate,
    encodeSequence(encodeSequence(encodeEssCertId(certificate, { hash: 'sha1' }))),
  );
const encodeEssV2 = (...ids) => encodeAttribute(OID.signingCertificateV2, encodeSequence(encodeSequence(ids)));

function writeTemporaryFile(contents) {
  const path = join(createTempDirectory(), 'file');
  writeFileSync(path, contents);
  return path;
}

const runOpenssl = (...args) => execFileSync('openssl', args, { stdio: 'pipe' });

/** The serial number is 1. Without `issuer`, the certificate is self-signed and its serial number is 2. */
function createCertificate({ subject, extensions, issuer, keyType = ['ec', { namedCurve: 'P-256' }] }) {
  const { privateKey } = generateKeyPairSync(...keyType);
  const keyPath = writeTemporaryFile(privateKey.export({ type: 'pkcs8', format: 'pem' }));
  const config = writeTemporaryFile(
    ['[req]', 'distinguished_name = empty', '[empty]', '[subtree]', 'O = Example', '[selected]', ...extensions].join(
      '\n',
    ),
  );
  const request = runOpenssl('req', '-new', '-config', config, '-key', keyPath, '-subj', subject);
  const pem = runOpenssl(
    ...['x509', '-req', '-in', writeTemporaryFile(request), '-set_serial', issuer ? '1' : '2'],
    ...(issuer ? ['-CA', issuer.path, '-CAkey', issuer.keyPath] : ['-signkey', keyPath]),
    ...(extensions.length > 0 ? ['-extfile', config, '-extensions', 'selected'] : []),
  );
  return { privateKey, keyPath, path: writeTemporaryFile(pem), x509: new X509Certificate(pem) };
}

/** `intermediates` holds the extensions of each intermediate CA, from the root downwards. */
function createChain({ rootExtensions = [CA_CONSTRAINT], intermediates = [], ...signerOptions } = {}) {
  const root = createCertificate({ subject: '/CN=root', extensions: rootExtensions });
  const issuers = [root];
  for (const [index, extensions] of intermediates.entries()) {
    issuers.push(createCertificate({ subject: `/CN=intermediate ${index}`, extensions, issuer: issuers.at(-1) }));
  }
  const issuer = issuers.at(-1);
  const signer = createCertificate({ subject: '/CN=signer', extensions: [TSA_USAGE], issuer, ...signerOptions });
  return { root, signer, embedded: [signer, ...issuers.slice(1)] };
}

/** Without `options`, the token conforms. `attributes` replaces signed attributes by name; `[]` omits one. */
function createToken({ signer, embedded }, options = {}) {
  const { hash = 'sha256', imprintHash = 'sha256', signatureHash = hash, signerCount = 1 } = options;
  const tstInfo = encodeSequence(
    encodeInteger(options.version ?? 1),
    encodeOid('1.2.3.4.1'),
    encodeSequence(
      encodeHashAlgorithm(imprintHash),
      encodeOctets(computeHash(imprintHash, options.data ?? CHECKPOINT)),
    ),
    encodeInteger(7),
    encodeDer(0x18, options.genTime ?? new Date(Date.now() + 60_000).toISOString().replace(/[-:T]|\.\d+/g, '')),
    options.tsaName ? encodeDer(0xa0, options.tsaName) : [],
    options.extension ? encodeDer(0xa1, options.extension) : [],
  );
  const attributes = Object.values({
    contentType: encodeAttribute(OID.contentType, encodeOid(OID.tstInfo)),
    messageDigest: encodeAttribute(OID.messageDigest, encodeOctets(computeHash(hash, tstInfo))),
    ess: encodeEssV2(encodeEssCertId(signer)),
    ...options.attributes,
  })
    .flat()
    .sort(Buffer.compare);
  const signature = sign(signatureHash, encodeSet(attributes), { key: signer.privateKey, ...options.signOptions });
  if (options.corruptSignature) signature[10] ^= 1;
  const { issuer } = Certificate.fromBER(new Uint8Array(signer.x509.raw));
  const signerInfo = encodeSequence(
    encodeInteger(options.keyIdentifier ? 3 : 1),
    options.keyIdentifier
      ? encodeDer(0x80, options.keyIdentifier)
      : encodeSequence(issuer.valueBeforeDecode, encodeInteger(1)),
    encodeHashAlgorithm(hash),
    encodeDer(0xa0, attributes),
    options.signatureAlgorithm ?? encodeAlgorithm(OID.ecdsaWithSha256),
    encodeOctets(signature),
  );
  const signedData = encodeSequence(
    encodeInteger(3),
    encodeSet(encodeHashAlgorithm(options.listedHash ?? hash)),
    encodeSequence(encodeOid(OID.tstInfo), encodeDer(0xa0, encodeOctets(tstInfo))),
    embedded.length > 0 ? encodeDer(0xa0, ...embedded.map(({ x509 }) => x509.raw)) : [],
    encodeSet(Array(signerCount).fill(signerInfo)),
  );
  return encodeSequence(encodeOid(options.contentType ?? OID.signedData), encodeDer(0xa0, signedData));
}

/** Returns `trusted`, `untrusted` or the failure code. */
async function getResult(token, ...authorities) {
  try {
    const certificates = authorities.map(({ x509 }) => x509);
    return (await verifyToken(token, CHECKPOINT, certificates)).trusted ? 'trusted' : 'untrusted';
  } catch (error) {
    if (error instanceof UnstompError) return error.code;
    throw error;
  }
}

function isAcceptedByOpenssl(token, root) {
  const files = ['-data', writeTemporaryFile(CHECKPOINT), '-in', writeTemporaryFile(token), '-CAfile', root.path];
  return spawnSync('openssl', ['ts', '-verify', '-token_in', ...files]).status === 0;
}

/** For cases that `openssl ts -verify` cannot parse or does not check, or that depend on its version. */
const RFC_ONLY = false;

/** Each case is `[name, expected, options, compareWithOpenssl]`. `options` may be a function of the chain. */
function testTokens(cases, getChain) {
  for (const [name, expected, options, compareWithOpenssl = true] of cases) {
    test(`${name}: ${expected}`, async () => {
      const chain = getChain(options);
      const token = createToken(chain, typeof options === 'function' ? options(chain) : options);
      expect(await getResult(token, chain.root)).toBe(expected);
      if (compareWithOpenssl) expect(isAcceptedByOpenssl(token, chain.root)).toBe(expected === 'trusted');
    });
  }
}

describe.skipIf(!hasPrograms('openssl'))('time stamp conformance', () => {
  let defaultChain: ReturnType<typeof createChain> | undefined;
  const getDefaultChain = () => {
    defaultChain ??= createChain({
      extensions: [TSA_USAGE, 'subjectKeyIdentifier = 01:02:03:04', 'subjectAltName = DNS:tsa.example,IP:192.0.2.1'],
    });
    return defaultChain;
  };

  describe('token structure', () => {
    const replaceAttribute = (name, value) => ({ attributes: { [name]: value } });
    const contentType = encodeAttribute(OID.contentType, encodeOid(OID.tstInfo));
    const encodeExtension = (...critical) =>
      encodeSequence(encodeOid(OID.unknown), ...critical, encodeOctets('\x05\0'));
    testTokens(
      [
        ['conforming token', 'trusted', {}],
        ['no signer', 'stamp-malformed', { signerCount: 0 }],
        ['two signers', 'stamp-malformed', { signerCount: 2 }],
        ['ContentInfo of type id-data', 'stamp-malformed', { contentType: OID.data }],
        ['TSTInfo version 2', 'stamp-malformed', { version: 2 }],
        ['genTime in local time', 'stamp-malformed', { genTime: '20300101000000' }, RFC_ONLY],
        ['genTime on 31 February', 'stamp-malformed', { genTime: '20300231000000Z' }, RFC_ONLY],
        ['genTime before notBefore', 'untrusted', { genTime: '20010101000059.9999999Z' }, RFC_ONLY],
        ['imprint of other data', 'stamp-mismatch', { data: 'other' }],
        ['SHA3-256 imprint', 'trusted', { imprintHash: 'sha3-256' }],
        ['MD5 imprint', 'stamp-malformed', { imprintHash: 'md5' }, RFC_ONLY],
        ['digest algorithm not in digestAlgorithms', 'untrusted', { listedHash: 'sha512' }],
        ['no content-type', 'stamp-malformed', replaceAttribute('contentType', []), RFC_ONLY],
        ['repeated content-type', 'stamp-malformed', replaceAttribute('duplicate', contentType), RFC_ONLY],
        [
          'content-type id-data',
          'stamp-malformed',
          replaceAttribute('contentType', encodeAttribute(OID.contentType, encodeOid(OID.data))),
          RFC_ONLY,
        ],
        ['no message-digest', 'stamp-malformed', replaceAttribute('messageDigest', [])],
        [
          'wrong message-digest',
          'stamp-signature',
          replaceAttribute('messageDigest', encodeAttribute(OID.messageDigest, encodeOctets(Buffer.alloc(32)))),
        ],
        ['non-critical TSTInfo extension', 'trusted', { extension: encodeExtension() }],
        ['critical TSTInfo extension', 'untrusted', { extension: encodeExtension(Buffer.from([1, 1, 255])) }, RFC_ONLY],
        ['tsa name equal to the subject', 'trusted', { tsaName: encodeDirectoryName('SIGNER') }],
        ['tsa name of another subject', 'untrusted', { tsaName: encodeDirectoryName('other') }],
        ['tsa name equal to a DNS name', 'trusted', { tsaName: encodeDer(0x82, 'tsa.example') }],
        ['tsa name of another DNS name', 'untrusted', { tsaName: encodeDer(0x82, 'other.example') }],
        ['tsa name equal to an IP address', 'trusted', { tsaName: encodeDer(0x87, Buffer.from([192, 0, 2, 1])) }],
        ['tsa name of another IP address', 'untrusted', { tsaName: encodeDer(0x87, Buffer.from([192, 0, 2, 2])) }],
      ],
      getDefaultChain,
    );

    test('extractToken returns the original bytes of a token with a non-minimal length', () => {
      const token = createToken(getDefaultChain());
      const berToken = Buffer.concat([Buffer.from([0x30, 0x83, 0]), token.subarray(2)]);
      expect(Buffer.from(extractToken(encodeSequence(encodeSequence(encodeInteger(0)), berToken)))).toEqual(berToken);
    });

    test('a changed byte never causes an unexpected error, and is never trusted in signed content', async () => {
      const chain = getDefaultChain();
      const token = createToken(chain);
      const signedDataFields = fromBER(token).result.valueBlock.value[1].valueBlock.value[0].valueBlock.value;
      const signedAttributes = signedDataFields[4].valueBlock.value[0].valueBlock.value[3];
      const signedRanges = [signedDataFields[2], signedDataFields[3].valueBlock.value[0], signedAttributes].map(
        ({ valueBeforeDecodeView: bytes }) => [token.indexOf(bytes), token.indexOf(bytes) + bytes.length],
      );
      const trustedOffsets = [];
      for (const [offset, byte] of token.entries()) {
        if ((await getResult(token.with(offset, byte ^ 4), chain.root)) === 'trusted') trustedOffsets.push(offset);
      }
      const isSigned = (offset) => signedRanges.some(([start, end]) => start <= offset && offset < end);
      expect(trustedOffsets.filter(isSigned)).toEqual([]);
    });
  });

  describe('signer identification', () => {
    const createEssOptions = (encode) => (chain) => ({ attributes: { ess: encode(chain) } });
    const createIssuerSerialOptions = (issuerName, serialNumber) => {
      const issuerSerial = encodeSequence(encodeSequence(encodeDirectoryName(issuerName)), encodeInteger(serialNumber));
      return createEssOptions(({ signer }) => encodeEssV2(encodeEssCertId(signer, { issuerSerial })));
    };
    const createKeyHashOptions = ({ signer }) => {
      const { subjectPublicKey } = Certificate.fromBER(new Uint8Array(signer.x509.raw)).subjectPublicKeyInfo;
      return { keyIdentifier: computeHash('sha1', subjectPublicKey.valueBlock.valueHexView) };
    };
    testTokens(
      [
        ['no ESSCertID attribute', 'untrusted', createEssOptions(() => [])],
        ['empty ESSCertID list', 'stamp-malformed', createEssOptions(() => encodeEssV2())],
        ['ESSCertID', 'trusted', createEssOptions(({ signer }) => encodeEssV1(signer))],
        ['ESSCertID of the root', 'untrusted', createEssOptions(({ root }) => encodeEssV1(root))],
        [
          'ESSCertIDv2 with SHA-512',
          'trusted',
          createEssOptions(({ signer }) => encodeEssV2(encodeEssCertId(signer, { hash: 'sha512', isExplicit: true }))),
        ],
        [
          'signer, then root',
          'trusted',
          createEssOptions(({ signer, root }) => encodeEssV2(encodeEssCertId(signer), encodeEssCertId(root))),
        ],
        [
          'root, then signer',
          'untrusted',
          createEssOptions(({ signer, root }) => encodeEssV2(encodeEssCertId(root), encodeEssCertId(signer))),
        ],
        [
          'signer, then another root',
          'untrusted',
          createEssOptions(({ signer }) => encodeEssV2(encodeEssCertId(signer), encodeEssCertId(createChain().root))),
        ],
        [
          'both versions',
          'trusted',
          createEssOptions(({ signer }) => [encodeEssV1(signer), encodeEssV2(encodeEssCertId(signer))]),
        ],
        [
          'conflicting versions',
          'untrusted',
          createEssOptions(({ signer, root }) => [encodeEssV1(signer), encodeEssV2(encodeEssCertId(root))]),
        ],
        ['matching issuerSerial', 'trusted', createIssuerSerialOptions('root', 1)],
        ['issuerSerial with another issuer', 'untrusted', createIssuerSerialOptions('other', 1)],
        ['issuerSerial with another serial number', 'untrusted', createIssuerSerialOptions('root', 2)],
        ['subjectKeyIdentifier of the extension', 'trusted', { keyIdentifier: Buffer.from([1, 2, 3, 4]) }, RFC_ONLY],
        ['SHA-1 of the key that differs from the extension', 'untrusted', createKeyHashOptions, RFC_ONLY],
      ],
      getDefaultChain,
    );

    test('the ESSCertID selects among certificates with the same issuer and serial number', async () => {
      const [chain, other] = [getDefaultChain(), createChain()];
      const token = createToken({ ...chain, embedded: [] });
      expect(await getResult(token, other.signer)).toBe('untrusted');
      expect(await getResult(token, other.signer, chain.signer)).toBe('trusted');
      const ambiguousToken = createToken({ ...chain, embedded: [other.signer, chain.signer] });
      expect(await getResult(ambiguousToken, chain.root)).toBe('trusted');
    });

    test('the signer is a sufficient trust anchor when the ESSCertID list includes its root', async () => {
      const chain = getDefaultChain();
      const ess = encodeEssV2(encodeEssCertId(chain.signer), encodeEssCertId(chain.root));
      expect(await getResult(createToken(chain, { attributes: { ess } }), chain.signer)).toBe('trusted');
    });
  });

  describe('certificates', () => {
    const createKeyUsageOptions = (bits) => ({ extensions: [TSA_USAGE, `keyUsage = ${bits}`] });
    const createNameConstraintOptions = (constraint, signerOptions) => ({
      intermediates: [[CA_CONSTRAINT, `nameConstraints = critical,${constraint}`]],
      ...signerOptions,
    });
    testTokens(
      [
        ['no extendedKeyUsage', 'untrusted', { extensions: ['keyUsage = digitalSignature'] }],
        ['non-critical extendedKeyUsage', 'untrusted', { extensions: ['extendedKeyUsage = timeStamping'] }],
        ['another key purpose', 'untrusted', { extensions: ['extendedKeyUsage = critical,codeSigning'] }],
        ['a second key purpose', 'untrusted', { extensions: [`${TSA_USAGE},codeSigning`] }],
        ['a second, unknown key purpose', 'untrusted', { extensions: [`${TSA_USAGE},1.2.3.4`] }, RFC_ONLY],
        ['digitalSignature', 'trusted', createKeyUsageOptions('digitalSignature')],
        ['nonRepudiation', 'trusted', createKeyUsageOptions('nonRepudiation')],
        ['keyEncipherment', 'untrusted', createKeyUsageOptions('keyEncipherment')],
        ['digitalSignature and decipherOnly', 'untrusted', createKeyUsageOptions('digitalSignature,decipherOnly')],
        ['unknown non-critical extension', 'trusted', { extensions: [TSA_USAGE, '1.2.3.4.5 = ASN1:NULL'] }],
        [
          'critical certificatePolicies',
          'trusted',
          { extensions: [TSA_USAGE, '2.5.29.32 = critical,DER:3006300406022a03'] },
        ],
        [
          'unknown critical extension in the signer',
          'untrusted',
          { extensions: [TSA_USAGE, UNKNOWN_CRITICAL_EXTENSION] },
        ],
        [
          'unknown critical extension in an intermediate',
          'untrusted',
          { intermediates: [[CA_CONSTRAINT, UNKNOWN_CRITICAL_EXTENSION]] },
        ],
        [
          'unknown critical extension in the root',
          'untrusted',
          { rootExtensions: [CA_CONSTRAINT, UNKNOWN_CRITICAL_EXTENSION] },
        ],
        ['intermediate with keyCertSign', 'trusted', { intermediates: [[CA_CONSTRAINT, 'keyUsage = keyCertSign']] }],
        ['intermediate without keyCertSign', 'untrusted', { intermediates: [[CA_CONSTRAINT, 'keyUsage = cRLSign']] }],
        ['intermediate with CA:false', 'untrusted', { intermediates: [['basicConstraints = CA:false']] }],
        ['intermediate without basicConstraints', 'untrusted', { intermediates: [['keyUsage = keyCertSign']] }],
        ['root with only keyCertSign', 'trusted', { rootExtensions: ['keyUsage = keyCertSign'] }],
        ['root with CA:false', 'untrusted', { rootExtensions: ['basicConstraints = CA:false'] }],
        ['root with no CA extension', 'untrusted', { rootExtensions: ['subjectKeyIdentifier = hash'] }],
        [
          'path length at the limit',
          'trusted',
          { rootExtensions: [`${CA_CONSTRAINT},pathlen:1`], intermediates: [[`${CA_CONSTRAINT},pathlen:0`]] },
        ],
        [
          'path length of the root exceeded',
          'untrusted',
          { rootExtensions: [`${CA_CONSTRAINT},pathlen:0`], intermediates: [[CA_CONSTRAINT]] },
        ],
        [
          'path length of an intermediate exceeded',
          'untrusted',
          { intermediates: [[`${CA_CONSTRAINT},pathlen:0`], [CA_CONSTRAINT]] },
        ],
        [
          'subject in a permitted subtree',
          'trusted',
          createNameConstraintOptions('permitted;dirName:subtree', { subject: '/O=Example/CN=signer' }),
        ],
        [
          'subject outside the permitted subtree',
          'untrusted',
          createNameConstraintOptions('permitted;dirName:subtree'),
        ],
        [
          'subject in an excluded subtree',
          'untrusted',
          createNameConstraintOptions('excluded;dirName:subtree', { subject: '/O=Example/CN=signer' }),
        ],
        ['DNS constraint and no DNS name', 'trusted', createNameConstraintOptions('permitted;DNS:a.example')],
        [
          'DNS name outside the permitted subtree',
          'untrusted',
          createNameConstraintOptions('permitted;DNS:a.example', {
            extensions: [TSA_USAGE, 'subjectAltName = DNS:b.example'],
          }),
        ],
        [
          'common name outside the permitted DNS subtree',
          'untrusted',
          createNameConstraintOptions('permitted;DNS:a.example', { subject: '/CN=b.example' }),
        ],
      ],
      createChain,
    );

    test('a root without extensions gives the same result as in OpenSSL', async () => {
      const chain = createChain({ rootExtensions: [] });
      const token = createToken(chain);
      expect(await getResult(token, chain.root)).toBe(isAcceptedByOpenssl(token, chain.root) ? 'trusted' : 'untrusted');
    });
  });

  describe('algorithms', () => {
    const rsaKey = ['rsa', { modulusLength: 2048 }];
    const pss = {
      signatureAlgorithm: encodePssAlgorithm('sha256'),
      signOptions: { padding: constants.RSA_PKCS1_PSS_PADDING, saltLength: 32 },
    };
    const createPureSchemeOptions = (keyType, oid, hash) => ({
      keyType: [keyType],
      signatureAlgorithm: encodeAlgorithm(oid),
      hash,
      signatureHash: null,
    });
    const supportedCases = [
      ['ECDSA', {}],
      ['ECDSA with SHA3-256', { hash: 'sha3-256', signatureAlgorithm: encodeAlgorithm('2.16.840.1.101.3.4.3.10') }],
      [
        'sha512WithRSAEncryption',
        { keyType: rsaKey, hash: 'sha512', signatureAlgorithm: encodeAlgorithm('1.2.840.113549.1.1.13') },
      ],
      [
        'DSA',
        { keyType: ['dsa', { modulusLength: 2048 }], signatureAlgorithm: encodeAlgorithm('2.16.840.1.101.3.4.3.2') },
      ],
      ['RSA-PSS with an RSA key', { keyType: rsaKey, ...pss }, RFC_ONLY],
      ['RSA-PSS with an RSA-PSS key', { keyType: ['rsa-pss', { modulusLength: 2048 }], ...pss }, RFC_ONLY],
      ['Ed25519', createPureSchemeOptions('ed25519', '1.3.101.112', 'sha512'), RFC_ONLY],
      ['Ed448', createPureSchemeOptions('ed448', '1.3.101.113', 'shake256'), RFC_ONLY],
    ];
    testTokens(
      [
        ...supportedCases.flatMap(([name, options, compareWithOpenssl]) => [
          [name, 'trusted', options, compareWithOpenssl],
          [`corrupt ${name}`, 'stamp-signature', { ...options, corruptSignature: true }],
        ]),
        ['unknown signature algorithm', 'untrusted', { signatureAlgorithm: encodeAlgorithm(OID.unknown) }, RFC_ONLY],
        [
          'MD5 digest',
          'untrusted',
          { keyType: rsaKey, hash: 'md5', signatureAlgorithm: encodeAlgorithm('1.2.840.113549.1.1.1') },
          RFC_ONLY,
        ],
        [
          'RSA-PSS with another MGF1 hash',
          'untrusted',
          { keyType: rsaKey, ...pss, signatureAlgorithm: encodePssAlgorithm('sha512') },
          RFC_ONLY,
        ],
      ],
      ({ keyType }) => createChain({ keyType }),
    );

    test.each([
      ['ml-dsa-44', 17],
      ['ml-dsa-65', 18],
      ['ml-dsa-87', 19],
    ])('%s is verified', async (keyType, lastComponent) => {
      // OpenSSL 3.0 cannot certify an ML-DSA key, so the key is replaced in a certificate that is the trust anchor.
      const { privateKey, publicKey } = generateKeyPairSync(keyType);
      const template = getDefaultChain().signer.x509;
      const [tbsCertificate, ...signatureFields] = fromBER(template.raw).result.valueBlock.value;
      const getBytes = (node) => node.valueBeforeDecodeView;
      const fields = tbsCertificate.valueBlock.value
        .map(getBytes)
        .with(6, publicKey.export({ type: 'spki', format: 'der' }));
      const signer = {
        privateKey,
        x509: new X509Certificate(encodeSequence(encodeSequence(fields), signatureFields.map(getBytes))),
      };
      const options = createPureSchemeOptions(keyType, `2.16.840.1.101.3.4.3.${lastComponent}`, 'sha512');
      const chain = { signer, embedded: [signer] };
      expect(await getResult(createToken(chain, options), signer)).toBe('trusted');
      expect(await getResult(createToken(chain, { ...options, corruptSignature: true }), signer)).toBe(
        'stamp-signature',
      );
    });

    test.each([
      ['brainpoolP256r1', 'sha256'],
      ['brainpoolP512r1', 'sha512'],
      ['secp256k1', 'sha256'],
      ['P-224', 'sha224'],
      ['P-384', 'sha384'],
      ['P-521', 'sha1'],
    ])('a reply from openssl ts with %s and %s is trusted', async (curve, hash) => {
      const authority = createAuthority(['ec', '-pkeyopt', `ec_paramgen_curve:${curve}`]);
      const token = extractToken(authority.reply(createTimeStampRequest(CHECKPOINT, 1), `-${hash}`));
      const root = { path: authority.root, x509: new X509Certificate(readFileSync(authority.root)) };
      expect([await getResult(token, root), isAcceptedByOpenssl(token, root)]).toEqual(['trusted', true]);
    });
  });
});

test.skipIf(!hasCorpus)('a time stamp in a case from an earlier release is trusted', () => {
  const getPath = (name) => getCorpusPath('released-v2', name);
  const result = runUnstomp([
    'verify-db',
    getPath('kape'),
    '--key',
    getPath('examiner.pub'),
    '--tsa-cert',
    getPath('tsa.crt'),
  ]);
  expect(result).toMatchObject({ status: 0, stdout: expect.stringMatching(/existed by .*CN=Sample TSA/) });
});
