// Object identifiers, and typed access to asn1js values.

import { type AsnType, BitString, Constructed, fromBER, OctetString } from 'asn1js';

export const OID = {
  commonName: '2.5.4.3',
  contentType: '1.2.840.113549.1.9.3',
  emailAddress: '1.2.840.113549.1.9.1',
  messageDigest: '1.2.840.113549.1.9.4',
  mgf1: '1.2.840.113549.1.1.8',
  netscapeCertType: '2.16.840.1.113730.1.1',
  ocspNoCheck: '1.3.6.1.5.5.7.48.1.5',
  rsassaPss: '1.2.840.113549.1.1.10',
  signingCertificate: '1.2.840.113549.1.9.16.2.12',
  signingCertificateV2: '1.2.840.113549.1.9.16.2.47',
  timeStamping: '1.3.6.1.5.5.7.3.8',
} as const;

export function decodeBer(bytes: Uint8Array): AsnType {
  const { offset, result } = fromBER(new Uint8Array(bytes));
  if (offset === -1) throw new TypeError(`invalid BER: ${result.error}`);
  return result;
}

export function getChildren(node: AsnType): AsnType[] {
  if (!(node instanceof Constructed)) throw new TypeError('expected a constructed ASN.1 value');
  return node.valueBlock.value as AsnType[];
}

export function getOctets(node: AsnType | undefined): Uint8Array {
  if (!(node instanceof OctetString)) throw new TypeError('expected an OCTET STRING');
  return new Uint8Array(node.getValue());
}

export function listSetBits(node: AsnType): number[] {
  if (!(node instanceof BitString)) throw new TypeError('expected a BIT STRING');
  const { valueHexView, unusedBits } = node.valueBlock;
  const indexes = Array.from({ length: valueHexView.length * 8 - unusedBits }, (_, index) => index);
  return indexes.filter((index) => valueHexView[index >> 3] & (0x80 >> (index & 7)));
}

export function tryParse<T>(parse: () => T): T | undefined {
  try {
    return parse();
  } catch {
    return undefined;
  }
}
