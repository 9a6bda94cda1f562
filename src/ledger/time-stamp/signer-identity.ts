// Matches a certificate with the signer identifier, the ESSCertIDs and the TSA name of a time-stamp token.

import { type AsnType, Constructed, type Primitive, Sequence } from 'asn1js';
import {
  AlgorithmIdentifier,
  IssuerAndSerialNumber,
  IssuerSerial,
  id_sha1,
  id_sha256,
  type SignerInfo,
  type TSTInfo,
} from 'pkijs';
import { computeDigest } from './algorithms.ts';
import { getChildren, getOctets, OID, tryParse } from './asn1.ts';
import { areNamesEqual, isSelfIssued, type ParsedCertificate, toGeneralName } from './certificate-profile.ts';
import { createMalformedError, getSignedAttribute, parseField } from './signed-data.ts';

/** An ESSCertID (RFC 2634) or ESSCertIDv2 (RFC 5035). */
interface EssCertId {
  readonly hashAlgorithm: AlgorithmIdentifier;
  readonly certificateHash: Uint8Array;
  readonly issuerSerial?: IssuerSerial;
}

/** One non-empty list for each of signingCertificate and signingCertificateV2 that is present. */
export function parseEssCertIdLists(signerInfo: SignerInfo): EssCertId[][] {
  return (['signingCertificate', 'signingCertificateV2'] as const).flatMap((name) => {
    const attribute = getSignedAttribute(signerInfo, OID[name]);
    if (!attribute) return [];
    const ids = parseField(name, () =>
      getChildren(getChildren(attribute)[0]).map((id) => parseEssCertId(id, name === 'signingCertificateV2')),
    );
    if (ids.length === 0) throw createMalformedError(`${name} has no ESSCertID`);
    return [ids];
  });
}

function parseEssCertId(node: AsnType, isVersion2: boolean): EssCertId {
  const fields = getChildren(node);
  const hasAlgorithm = isVersion2 && fields[0] instanceof Sequence;
  const [certificateHash, issuerSerial] = fields.slice(hasAlgorithm ? 1 : 0);
  return {
    hashAlgorithm: new AlgorithmIdentifier(
      hasAlgorithm ? { schema: fields[0] } : { algorithmId: isVersion2 ? id_sha256 : id_sha1 },
    ),
    certificateHash: getOctets(certificateHash),
    issuerSerial: issuerSerial && new IssuerSerial({ schema: issuerSerial }),
  };
}

export function matchesSignerId({ sid }: SignerInfo, { fields, subjectKeyIdentifier }: ParsedCertificate): boolean {
  if (sid instanceof IssuerAndSerialNumber) {
    return fields.issuer.isEqual(sid.issuer) && fields.serialNumber.isEqual(sid.serialNumber);
  }
  const keyIdentifier =
    sid instanceof Constructed
      ? tryParse(() => getOctets(getChildren(sid)[0]))
      : (sid as Primitive).valueBlock.valueHexView;
  return !!keyIdentifier && !!subjectKeyIdentifier && Buffer.compare(keyIdentifier, subjectKeyIdentifier) === 0;
}

export function matchesEssCertId(id: EssCertId, { x509, fields }: ParsedCertificate): boolean {
  if (!computeDigest(id.hashAlgorithm, x509.raw)?.equals(id.certificateHash)) return false;
  if (!id.issuerSerial) return true;
  const { issuer, serialNumber } = id.issuerSerial;
  return (
    issuer.names.length === 1 &&
    areNamesEqual(issuer.names[0], toGeneralName(fields.issuer)) &&
    fields.serialNumber.isEqual(serialNumber)
  );
}

/** Every ESSCertID must be in `path`, unless it ends below the root, where the later ones cannot be compared. */
export function matchesEssPath(essCertIdLists: readonly EssCertId[][], path: readonly ParsedCertificate[]): boolean {
  if (!isSelfIssued(path[path.length - 1])) return true;
  return essCertIdLists.flat().every((id) => path.some((certificate) => matchesEssCertId(id, certificate)));
}

export function matchesTsaName({ tsa }: TSTInfo, { fields, alternativeNames }: ParsedCertificate): boolean {
  return !tsa || [toGeneralName(fields.subject), ...alternativeNames].some((name) => areNamesEqual(name, tsa));
}
