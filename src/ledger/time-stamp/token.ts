// Requests and verifies RFC 3161 and RFC 5816 time-stamp tokens. The stamped data is always a signed checkpoint.
// This module imports the ASN.1 libraries, so callers load it lazily.

import { createHash, randomBytes, X509Certificate } from 'node:crypto';
import { Integer, Null, OctetString } from 'asn1js';
import {
  AlgorithmIdentifier,
  id_sha256,
  MessageImprint,
  PKIStatus,
  TimeStampReq,
  TimeStampResp,
  type TSTInfo,
} from 'pkijs';
import { UnstompError } from '../../core/errors.ts';
import { encodeUtf8 } from '../encoding.ts';
import { computeDigest, verifySignature } from './algorithms.ts';
import { decodeBer, getChildren, getOctets, tryParse } from './asn1.ts';
import { isTimeStampingCertificate, isValidPath, parseCertificate } from './certificate-profile.ts';
import { hasCertificationPath } from './certification-path.ts';
import { checkSignedAttributes, parseField, parseToken } from './signed-data.ts';
import {
  matchesEssCertId,
  matchesEssPath,
  matchesSignerId,
  matchesTsaName,
  parseEssCertIdLists,
} from './signer-identity.ts';

const NONCE_RANDOM_BITS = 64n;
export interface VerifiedToken {
  /** The token's genTime, in UTC. */
  readonly time: string;
  /** The subject of the signer's certificate, or null if that is unavailable. Unauthenticated unless `trusted`. */
  readonly authority: string | null;
  readonly trusted: boolean;
}

/**
 * Returns a TimeStampReq for the checkpoint `note`. The nonce, which the token repeats, encodes the tree `size`, so
 * that a reply can be matched with its checkpoint after the log has grown.
 */
export function createTimeStampRequest(note: string, size: number): Uint8Array {
  const messageImprint = new MessageImprint({
    hashAlgorithm: new AlgorithmIdentifier({ algorithmId: id_sha256, algorithmParams: new Null() }),
    hashedMessage: new OctetString({ valueHex: createHash('sha256').update(note).digest() }),
  });
  const nonce = Integer.fromBigInt((BigInt(size) << NONCE_RANDOM_BITS) | randomBytes(8).readBigUInt64BE());
  return new Uint8Array(new TimeStampReq({ version: 1, messageImprint, nonce, certReq: true }).toSchema().toBER());
}

/** Returns the token in the TimeStampResp `reply`, or `reply` itself if it is not a TimeStampResp. */
export function extractToken(reply: Uint8Array): Uint8Array {
  const response = tryParse(() => TimeStampResp.fromBER(new Uint8Array(reply)));
  if (!response) return reply;
  const { status, statusStrings = [] } = response.status;
  if (response.timeStampToken && (status === PKIStatus.granted || status === PKIStatus.grantedWithMods)) {
    // Re-encoding could change the bytes that a signature or a certificate hash covers.
    return new Uint8Array(getChildren(decodeBer(reply))[1].valueBeforeDecodeView);
  }
  const reason = statusStrings.map((text) => text.getValue()).join(' ') || `status ${status}`;
  throw new UnstompError('stamp-refused', `the authority refused the request: ${reason}`);
}

/** Returns the tree size in the nonce of `token`, or 0 if `createTimeStampRequest` did not create its request. */
export function getRequestedTreeSize(token: Uint8Array): number {
  return Number((parseToken(token).tstInfo.nonce?.toBigInt() ?? 0n) >> NONCE_RANDOM_BITS);
}

/** Rejects with `stamp-malformed` if `token` cannot be parsed, or the hash algorithm of its imprint is unsupported. */
export async function matchesCheckpoint(token: Uint8Array, note: string): Promise<boolean> {
  return matchesImprint(parseToken(token).tstInfo, note);
}

/**
 * Throws if `token` is malformed, is not for the checkpoint `note`, or has a digest or signature that does not match.
 * Any other defect, or an unsupported signature algorithm, only makes it untrusted: a leaf cannot be removed from the
 * log, so a failure would be permanent.
 */
export async function verifyToken(
  token: Uint8Array,
  note: string,
  authorities: readonly X509Certificate[],
): Promise<VerifiedToken> {
  const parsedToken = parseToken(token);
  const { signerInfo, tstInfo, encodedCertificates } = parsedToken;
  if (!matchesImprint(tstInfo, note)) throw new UnstompError('stamp-mismatch', 'the token is for another checkpoint');
  const isDigestVerified = checkSignedAttributes(parsedToken);
  const essCertIdLists = parseEssCertIdLists(signerInfo);
  const embeddedCertificates = encodedCertificates.map((encoded) =>
    parseField('an embedded certificate', () => new X509Certificate(encoded)),
  );
  const time = tstInfo.genTime.toISOString();

  const findSignerCandidates = (certificates: readonly X509Certificate[]) =>
    certificates
      .flatMap((x509) => parseCertificate(x509) ?? [])
      .filter((certificate) => matchesSignerId(signerInfo, certificate));
  const embeddedCandidates = findSignerCandidates(embeddedCertificates);
  // Two authorities can share an issuer name and a serial number. Only the ESSCertID identifies one certificate.
  const identifiedSigner = [...embeddedCandidates, ...findSignerCandidates(authorities)].find(
    (candidate) => essCertIdLists.length > 0 && essCertIdLists.every(([id]) => matchesEssCertId(id, candidate)),
  );
  const signer = identifiedSigner ?? embeddedCandidates.at(0);
  if (!signer) return { time, authority: null, trusted: false };

  const signatureStatus = verifySignature(signerInfo, signer.x509);
  if (signatureStatus === 'invalid') {
    throw new UnstompError('stamp-signature', 'the authority’s signature on the token does not match');
  }
  const trusted =
    isDigestVerified &&
    signatureStatus === 'valid' &&
    signer === identifiedSigner &&
    isTimeStampingCertificate(signer) &&
    matchesTsaName(tstInfo, signer) &&
    !tstInfo.extensions?.some(({ critical }) => critical) &&
    hasCertificationPath(signer.x509, embeddedCertificates, authorities, tstInfo.genTime, (certificates) => {
      const path = certificates.map(parseCertificate);
      return (
        path.every((certificate) => certificate !== undefined) &&
        isValidPath(path) &&
        matchesEssPath(essCertIdLists, path)
      );
    });
  return { time, authority: (signer.x509.subject ?? '').replaceAll('\n', ', '), trusted };
}

function matchesImprint({ messageImprint: { hashAlgorithm, hashedMessage } }: TSTInfo, note: string): boolean {
  const digest = computeDigest(hashAlgorithm, encodeUtf8(note));
  if (digest) return digest.equals(getOctets(hashedMessage));
  throw new UnstompError(
    'stamp-malformed',
    `the messageImprint uses an unsupported hash algorithm or parameter (${hashAlgorithm.algorithmId})`,
  );
}
