// X.509 extension checks: the TSA profile of RFC 3161, and the path constraints of RFC 5280.

import type { X509Certificate } from 'node:crypto';
import { type AsnType, Integer } from 'asn1js';
import {
  AltName,
  BasicConstraints,
  Certificate,
  ExtKeyUsage,
  GeneralName,
  type GeneralSubtree,
  id_AuthorityKeyIdentifier,
  id_BasicConstraints,
  id_CertificatePolicies,
  id_CRLDistributionPoints,
  id_ExtKeyUsage,
  id_InhibitAnyPolicy,
  id_KeyUsage,
  id_NameConstraints,
  id_PolicyConstraints,
  id_PolicyMappings,
  id_SubjectAltName,
  id_SubjectKeyIdentifier,
  NameConstraints,
  type RelativeDistinguishedNames,
} from 'pkijs';
import { decodeBer, getOctets, listSetBits, OID, tryParse } from './asn1.ts';

const NAME_TYPE = { rfc822Name: 1, dnsName: 2, directoryName: 4 } as const;
const KEY_USAGE_BIT = { digitalSignature: 0, nonRepudiation: 1, keyCertSign: 5 } as const;

/** The certificate extensions that may be critical. As in OpenSSL's default, policies and revocation are not checked. */
const RECOGNIZED_EXTENSIONS = new Set([
  id_AuthorityKeyIdentifier,
  id_BasicConstraints,
  id_CertificatePolicies,
  id_CRLDistributionPoints,
  id_ExtKeyUsage,
  id_InhibitAnyPolicy,
  id_KeyUsage,
  id_NameConstraints,
  id_PolicyConstraints,
  id_PolicyMappings,
  id_SubjectAltName,
  id_SubjectKeyIdentifier,
  OID.netscapeCertType,
  OID.ocspNoCheck,
]);

export interface ParsedCertificate {
  readonly x509: X509Certificate;
  readonly fields: Certificate;
  readonly alternativeNames: readonly GeneralName[];
  readonly basicConstraints?: BasicConstraints;
  readonly extendedKeyUsage?: ExtKeyUsage;
  /** The indexes of the bits that are set. */
  readonly keyUsageBits?: readonly number[];
  readonly nameConstraints?: NameConstraints;
  readonly subjectKeyIdentifier?: Uint8Array;
}

/** Returns undefined if `x509`, or an extension that is checked, cannot be parsed. */
export function parseCertificate(x509: X509Certificate): ParsedCertificate | undefined {
  return tryParse(() => {
    const fields = new Certificate({ schema: decodeBer(x509.raw) });
    const parseExtension = <T>(oid: string, parse: (schema: AsnType) => T) => {
      const extension = fields.extensions?.find(({ extnID }) => extnID === oid);
      return extension && parse(decodeBer(getOctets(extension.extnValue)));
    };
    return {
      x509,
      fields,
      alternativeNames: parseExtension(id_SubjectAltName, (schema) => new AltName({ schema }).altNames) ?? [],
      basicConstraints: parseExtension(id_BasicConstraints, (schema) => new BasicConstraints({ schema })),
      extendedKeyUsage: parseExtension(id_ExtKeyUsage, (schema) => new ExtKeyUsage({ schema })),
      keyUsageBits: parseExtension(id_KeyUsage, listSetBits),
      nameConstraints: parseExtension(id_NameConstraints, (schema) => new NameConstraints({ schema })),
      subjectKeyIdentifier: parseExtension(id_SubjectKeyIdentifier, getOctets),
    };
  });
}

/** RFC 3161 section 2.3, and the keyUsage bits that RFC 5280 section 4.2.1.12 allows with id-kp-timeStamping. */
export function isTimeStampingCertificate({ fields, extendedKeyUsage, keyUsageBits }: ParsedCertificate): boolean {
  const isSigningBit = (bit: number) => bit === KEY_USAGE_BIT.digitalSignature || bit === KEY_USAGE_BIT.nonRepudiation;
  return (
    extendedKeyUsage?.keyPurposes.length === 1 &&
    extendedKeyUsage.keyPurposes[0] === OID.timeStamping &&
    (fields.extensions ?? []).some(({ extnID, critical }) => extnID === id_ExtKeyUsage && critical) &&
    (!keyUsageBits || (keyUsageBits.length > 0 && keyUsageBits.every(isSigningBit)))
  );
}

/** The extension checks of RFC 5280 section 6.1. `path` starts with the signer and ends with the trust anchor. */
export function isValidPath(path: readonly ParsedCertificate[]): boolean {
  return path.every((certificate, index) => {
    if (!hasValidExtensions(certificate)) return false;
    if (index === 0) return true;
    const { basicConstraints, nameConstraints } = certificate;
    const intermediates = path.slice(1, index).filter((intermediate) => !isSelfIssued(intermediate));
    const maxIntermediateCount = basicConstraints?.pathLenConstraint ?? Number.POSITIVE_INFINITY;
    return (
      isCertificateAuthority(certificate, index === path.length - 1) &&
      intermediates.length <=
        (maxIntermediateCount instanceof Integer ? maxIntermediateCount.toBigInt() : maxIntermediateCount) &&
      (!nameConstraints ||
        [path[0], ...intermediates].every((subordinate) => satisfiesNameConstraints(subordinate, nameConstraints)))
    );
  });
}

/** No extension is repeated, and none is both critical and unrecognized. */
function hasValidExtensions({ fields: { extensions = [] } }: ParsedCertificate): boolean {
  return (
    new Set(extensions.map(({ extnID }) => extnID)).size === extensions.length &&
    extensions.every(({ extnID, critical }) => !critical || RECOGNIZED_EXTENSIONS.has(extnID))
  );
}

/** As in OpenSSL, a trust anchor needs no basicConstraints if it has keyCertSign or is an X.509 v1 root. */
function isCertificateAuthority(certificate: ParsedCertificate, isTrustAnchor: boolean): boolean {
  const { fields, basicConstraints, keyUsageBits } = certificate;
  if (keyUsageBits && !keyUsageBits.includes(KEY_USAGE_BIT.keyCertSign)) return false;
  if (basicConstraints) return basicConstraints.cA;
  return isTrustAnchor && (keyUsageBits !== undefined || (fields.version === 0 && isSelfIssued(certificate)));
}

export function isSelfIssued({ fields }: ParsedCertificate): boolean {
  return fields.subject.isEqual(fields.issuer);
}

/** Only directoryName subtrees are evaluated. A constrained name of another type is rejected, as RFC 5280 requires. */
function satisfiesNameConstraints(certificate: ParsedCertificate, constraints: NameConstraints): boolean {
  return listConstrainedNames(certificate).every((name) => {
    const selectByType = (subtrees: GeneralSubtree[] = []) => subtrees.filter(({ base }) => base.type === name.type);
    const permitted = selectByType(constraints.permittedSubtrees);
    const excluded = selectByType(constraints.excludedSubtrees);
    if (name.type !== NAME_TYPE.directoryName) return permitted.length + excluded.length === 0;
    const containsName = ({ base }: GeneralSubtree) => isNamePrefix(base.value, name.value);
    return (permitted.length === 0 || permitted.some(containsName)) && !excluded.some(containsName);
  });
}

/** The subject and alternative names, and the subject's attributes that are an email address or a DNS name. */
function listConstrainedNames({ fields: { subject }, alternativeNames }: ParsedCertificate): GeneralName[] {
  const attributeNames = subject.typesAndValues.flatMap(({ type, value: { valueBlock } }) => {
    const { value } = valueBlock;
    if (type === OID.emailAddress) return new GeneralName({ type: NAME_TYPE.rfc822Name, value });
    const isDnsName = type === OID.commonName && /^[\w-]+(\.[\w-]+)+$/.test(value);
    return isDnsName ? new GeneralName({ type: NAME_TYPE.dnsName, value }) : [];
  });
  const subjectNames = subject.typesAndValues.length > 0 ? [toGeneralName(subject)] : [];
  return [...subjectNames, ...attributeNames, ...alternativeNames];
}

function isNamePrefix(prefix: RelativeDistinguishedNames, { typesAndValues }: RelativeDistinguishedNames): boolean {
  return prefix.typesAndValues.every((attribute, index) => typesAndValues.at(index)?.isEqual(attribute));
}

export function toGeneralName(value: RelativeDistinguishedNames): GeneralName {
  return new GeneralName({ type: NAME_TYPE.directoryName, value });
}

export function areNamesEqual(left: GeneralName, right: GeneralName): boolean {
  if (left.type !== right.type) return false;
  if (left.type === NAME_TYPE.directoryName) return left.value.isEqual(right.value);
  if (typeof left.value === 'string') return left.value === right.value;
  return Buffer.from(left.value.toBER()).equals(Buffer.from(right.value.toBER()));
}
