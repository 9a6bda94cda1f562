// The digest and signature algorithms that a time-stamp token may use, implemented with node:crypto.

import { constants, createHash, verify, type X509Certificate } from 'node:crypto';
import { Integer, Null } from 'asn1js';
import { AlgorithmIdentifier, id_sha1, RSASSAPSSParams, type SignerInfo } from 'pkijs';
import { getOctets, OID, tryParse } from './asn1.ts';

const NIST_HASH_ARC = '2.16.840.1.101.3.4.2';
const NIST_SIGNATURE_ARC = '2.16.840.1.101.3.4.3';

/** The node:crypto name of each supported hash algorithm, by OID. */
const HASH_NAMES = new Map([
  [id_sha1, 'sha1'],
  [`${NIST_HASH_ARC}.1`, 'sha256'],
  [`${NIST_HASH_ARC}.2`, 'sha384'],
  [`${NIST_HASH_ARC}.3`, 'sha512'],
  [`${NIST_HASH_ARC}.4`, 'sha224'],
  [`${NIST_HASH_ARC}.5`, 'sha512-224'],
  [`${NIST_HASH_ARC}.6`, 'sha512-256'],
  [`${NIST_HASH_ARC}.7`, 'sha3-224'],
  [`${NIST_HASH_ARC}.8`, 'sha3-256'],
  [`${NIST_HASH_ARC}.9`, 'sha3-384'],
  [`${NIST_HASH_ARC}.10`, 'sha3-512'],
  ['1.3.36.3.2.1', 'ripemd160'],
]);

/** id-shake256-len, the digest algorithm of Ed448 (RFC 8419). Its parameter is the output length in bits. */
const SHAKE256_LENGTH_OID = `${NIST_HASH_ARC}.18`;

const SHAKE256_OUTPUT_BYTES = 64;

/** The supported signature algorithms, with their `asymmetricKeyType` values. A pure one takes no hash algorithm. */
const SIGNATURE_SCHEMES: readonly { oids: string[]; keyTypes: string[]; isPure?: true }[] = [
  {
    keyTypes: ['rsa'],
    oids: [
      ...listOids('1.2.840.113549.1.1', 1, 5, 11, 12, 13, 14, 15, 16),
      ...listOids(NIST_SIGNATURE_ARC, 13, 14, 15, 16),
      '1.3.36.3.3.1.2',
    ],
  },
  { keyTypes: ['rsa', 'rsa-pss'], oids: [OID.rsassaPss] },
  {
    keyTypes: ['ec'],
    oids: [
      '1.2.840.10045.2.1',
      '1.2.840.10045.4.1',
      ...listOids('1.2.840.10045.4.3', 1, 2, 3, 4),
      ...listOids(NIST_SIGNATURE_ARC, 9, 10, 11, 12),
    ],
  },
  {
    keyTypes: ['dsa'],
    oids: [...listOids('1.2.840.10040.4', 1, 3), ...listOids(NIST_SIGNATURE_ARC, 1, 2, 3, 4, 5, 6, 7, 8)],
  },
  { keyTypes: ['ed25519'], oids: ['1.3.101.112'], isPure: true },
  { keyTypes: ['ed448'], oids: ['1.3.101.113'], isPure: true },
  { keyTypes: ['ml-dsa-44'], oids: [`${NIST_SIGNATURE_ARC}.17`], isPure: true },
  { keyTypes: ['ml-dsa-65'], oids: [`${NIST_SIGNATURE_ARC}.18`], isPure: true },
  { keyTypes: ['ml-dsa-87'], oids: [`${NIST_SIGNATURE_ARC}.19`], isPure: true },
];

/** Returns undefined if `algorithm` is unsupported. */
export function computeDigest(algorithm: AlgorithmIdentifier, data: Uint8Array): Buffer | undefined {
  const { algorithmId, algorithmParams } = algorithm;
  if (algorithmId === SHAKE256_LENGTH_OID && algorithmParams instanceof Integer) {
    if (algorithmParams.valueBlock.valueDec !== SHAKE256_OUTPUT_BYTES * 8) return undefined;
    return createHash('shake256', { outputLength: SHAKE256_OUTPUT_BYTES }).update(data).digest();
  }
  const hashName = getHashName(algorithm);
  return hashName ? createHash(hashName).update(data).digest() : undefined;
}

function getHashName({ algorithmId, algorithmParams }: AlgorithmIdentifier): string | undefined {
  return !algorithmParams || algorithmParams instanceof Null ? HASH_NAMES.get(algorithmId) : undefined;
}

export function verifySignature(
  signerInfo: SignerInfo,
  certificate: X509Certificate,
): 'valid' | 'invalid' | 'unsupported' {
  const { digestAlgorithm, signatureAlgorithm, signedAttrs, signature } = signerInfo;
  const scheme = SIGNATURE_SCHEMES.find(({ oids }) => oids.includes(signatureAlgorithm.algorithmId));
  const key = tryParse(() => certificate.publicKey);
  if (!signedAttrs || !key || !scheme?.keyTypes.includes(key.asymmetricKeyType ?? '')) return 'unsupported';
  const { hashName, ...paddingOptions } =
    signatureAlgorithm.algorithmId === OID.rsassaPss
      ? (tryParse(() => parsePssOptions(signatureAlgorithm)) ?? {})
      : { hashName: scheme.isPure ? null : getHashName(digestAlgorithm) };
  if (hashName === undefined) return 'unsupported';
  try {
    const signedBytes = new Uint8Array(signedAttrs.encodedValue);
    return verify(hashName, signedBytes, { key, ...paddingOptions }, getOctets(signature)) ? 'valid' : 'invalid';
  } catch {
    // node:crypto returns false for a wrong signature, and throws if it cannot use the key with these options.
    return 'unsupported';
  }
}

/** RFC 4056. `hashName` is undefined for parameters that node:crypto cannot express, such as a different MGF1 hash. */
function parsePssOptions({ algorithmParams }: AlgorithmIdentifier): {
  hashName?: string;
  padding?: number;
  saltLength?: number;
} {
  const { hashAlgorithm, maskGenAlgorithm, saltLength, trailerField } = new RSASSAPSSParams({
    schema: algorithmParams,
  });
  const maskHash = new AlgorithmIdentifier({ schema: maskGenAlgorithm.algorithmParams });
  const isMaskSupported =
    maskGenAlgorithm.algorithmId === OID.mgf1 && maskHash.algorithmId === hashAlgorithm.algorithmId;
  if (!algorithmParams || !isMaskSupported || saltLength < 0 || trailerField !== 1) return {};
  return { hashName: getHashName(hashAlgorithm), padding: constants.RSA_PKCS1_PSS_PADDING, saltLength };
}

function listOids(arc: string, ...lastComponents: number[]): string[] {
  return lastComponents.map((component) => `${arc}.${component}`);
}
