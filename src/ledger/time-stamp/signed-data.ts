// Parses the CMS SignedData (RFC 5652) of a time-stamp token, and checks its signed attributes.

import { type AsnType, ObjectIdentifier, OctetString, Sequence } from 'asn1js';
import {
  ContentInfo,
  id_ContentType_SignedData,
  id_eContentType_TSTInfo,
  SignedData,
  type SignerInfo,
  TSTInfo,
} from 'pkijs';
import { UnstompError } from '../../core/errors.ts';
import { computeDigest } from './algorithms.ts';
import { decodeBer, getChildren, getOctets, OID, tryParse } from './asn1.ts';

const CONTEXT_SPECIFIC_TAG_CLASS = 3;

interface ParsedToken {
  readonly signedData: SignedData;
  readonly signerInfo: SignerInfo;
  readonly tstInfo: TSTInfo;
  readonly encodedTstInfo: Uint8Array;
  readonly encodedCertificates: readonly Uint8Array[];
}

export function parseToken(token: Uint8Array): ParsedToken {
  const contentInfo = parseField('ContentInfo', () => new ContentInfo({ schema: decodeBer(token) }));
  if (contentInfo.contentType !== id_ContentType_SignedData) {
    throw createMalformedError(`contentType is ${contentInfo.contentType}, expected id-signedData`);
  }
  const signedData = parseField('SignedData', () => new SignedData({ schema: contentInfo.content }));
  const { signerInfos, encapContentInfo } = signedData;
  if (signerInfos.length !== 1) throw createMalformedError(`SignedData has ${signerInfos.length} signers, expected 1`);
  const { eContentType, eContent } = encapContentInfo;
  if (eContentType !== id_eContentType_TSTInfo) {
    throw createMalformedError(`eContentType is ${eContentType}, expected id-ct-TSTInfo`);
  }
  const encodedTstInfo = parseField('eContent', () => getOctets(eContent));
  const tstInfo = parseField('TSTInfo', () => new TSTInfo({ schema: decodeBer(encodedTstInfo) }));
  if (tstInfo.version !== 1) throw createMalformedError(`TSTInfo version is ${tstInfo.version}, expected 1`);
  checkGenTime(tstInfo, encodedTstInfo);
  // The original bytes, because an ESSCertID hashes them. The other CertificateChoices are not SEQUENCEs.
  const certificateSet = getChildren(contentInfo.content).find(
    ({ idBlock }) => idBlock.tagClass === CONTEXT_SPECIFIC_TAG_CLASS && idBlock.tagNumber === 0,
  );
  const encodedCertificates = (certificateSet ? getChildren(certificateSet) : [])
    .filter((choice) => choice instanceof Sequence)
    .map((choice) => choice.valueBeforeDecodeView);
  return { signedData, signerInfo: signerInfos[0], tstInfo, encodedTstInfo, encodedCertificates };
}

/** asn1js also accepts local times and out-of-range fields, which RFC 3161 section 2.4.2 does not. */
function checkGenTime({ genTime }: TSTInfo, encodedTstInfo: Uint8Array): void {
  const { valueBeforeDecodeView, idBlock, lenBlock } = getChildren(decodeBer(encodedTstInfo))[4];
  const text = Buffer.from(valueBeforeDecodeView).toString('latin1', idBlock.blockLength + lenBlock.blockLength);
  const parsedDigits = Number.isFinite(genTime.getTime()) && genTime.toISOString().replace(/\D/g, '').slice(0, 14);
  if (/^(\d{14})(\.\d+)?Z$/.exec(text)?.[1] !== parsedDigits) {
    throw createMalformedError('genTime is not a UTC time of the form YYYYMMDDhhmmss[.s...]Z');
  }
}

/** Checks RFC 5652 section 5.6. Returns false if the digest algorithm is unsupported, or is not in `digestAlgorithms`. */
export function checkSignedAttributes({ signedData, signerInfo, encodedTstInfo }: ParsedToken): boolean {
  const contentType = getSignedAttribute(signerInfo, OID.contentType);
  if (!(contentType instanceof ObjectIdentifier) || contentType.getValue() !== id_eContentType_TSTInfo) {
    throw createMalformedError('the content-type signed attribute is missing or is not id-ct-TSTInfo');
  }
  const messageDigest = getSignedAttribute(signerInfo, OID.messageDigest);
  if (!(messageDigest instanceof OctetString)) {
    throw createMalformedError('the message-digest signed attribute is missing or is not an OCTET STRING');
  }
  const { digestAlgorithm } = signerInfo;
  const digest = computeDigest(digestAlgorithm, encodedTstInfo);
  if (!digest) return false;
  if (!digest.equals(getOctets(messageDigest))) {
    throw new UnstompError('stamp-signature', 'the TSTInfo of the token does not match the signed message-digest');
  }
  return signedData.digestAlgorithms.some(({ algorithmId }) => algorithmId === digestAlgorithm.algorithmId);
}

/** The value of the attribute `oid`, which must have one value and one instance if it is present. */
export function getSignedAttribute({ signedAttrs }: SignerInfo, oid: string): AsnType | undefined {
  const instances = signedAttrs?.attributes.filter(({ type }) => type === oid) ?? [];
  if (instances.length === 0) return undefined;
  if (instances.length === 1 && instances[0].values?.length === 1) return instances[0].values[0];
  throw createMalformedError(`the signed attribute ${oid} must have one instance with one value`);
}

export function parseField<T>(fieldName: string, parse: () => T): T {
  const value = tryParse(parse);
  if (value === undefined) throw createMalformedError(`${fieldName} cannot be parsed`);
  return value;
}

export function createMalformedError(problem: string): UnstompError {
  return new UnstompError('stamp-malformed', `the data is not an RFC 3161 time stamp: ${problem}`);
}
