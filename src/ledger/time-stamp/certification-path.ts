// Reads X.509 certificates, and builds certification paths with node:crypto.

import { X509Certificate } from 'node:crypto';
import { UnstompError } from '../../core/errors.ts';
import { readSmallBytes } from '../files.ts';

const PEM_PATTERN = /-----BEGIN CERTIFICATE-----[^-]+-----END CERTIFICATE-----/g;
const MAX_PATH_LENGTH = 8;
/** Bounds the search: certificates that issue one another form exponentially many paths. */
const MAX_SIGNATURE_CHECK_COUNT = 256;

/** Reads `path`, which holds one certificate in DER or any number in PEM. */
export async function readCertificates(path: string): Promise<X509Certificate[]> {
  const bytes = await readSmallBytes(path, 'a certificate');
  try {
    return (bytes.toString().match(PEM_PATTERN) ?? [bytes]).map((encoded) => new X509Certificate(encoded));
  } catch (cause) {
    throw new UnstompError('bad-certificate', `${path} is not an X.509 certificate in PEM or DER`, { cause });
  }
}

/**
 * Whether a certification path leads from `certificate` through `intermediates` to one of `trustAnchors`. Each of its
 * certificates must be valid at `time`, and every issuer with a keyUsage extension must have keyCertSign.
 *
 * @param isAcceptablePath Checks the extensions of a complete path, which starts with `certificate`. The default only
 * requires each issuer to be a CA: this module loads at startup, so it does not import an ASN.1 parser.
 */
export function hasCertificationPath(
  certificate: X509Certificate,
  intermediates: readonly X509Certificate[],
  trustAnchors: readonly X509Certificate[],
  time: Date,
  isAcceptablePath = (path: readonly X509Certificate[]) => path.slice(1).every(({ ca }) => ca),
): boolean {
  const isValid = ({ validFrom, validTo }: X509Certificate) => new Date(validFrom) <= time && time <= new Date(validTo);
  const issuers = [...trustAnchors, ...intermediates].filter(isValid);
  let signatureCheckCount = 0;

  function canCompletePath(path: readonly X509Certificate[]): boolean {
    const subject = path[path.length - 1];
    if (includesCertificate(trustAnchors, subject) && isAcceptablePath(path)) return true;
    if (path.length === MAX_PATH_LENGTH) return false;
    return issuers.some(
      (issuer) =>
        !includesCertificate(path, issuer) &&
        subject.checkIssued(issuer) &&
        signatureCheckCount++ < MAX_SIGNATURE_CHECK_COUNT &&
        subject.verify(issuer.publicKey) &&
        canCompletePath([...path, issuer]),
    );
  }

  return isValid(certificate) && canCompletePath([certificate]);
}

function includesCertificate(certificates: readonly X509Certificate[], certificate: X509Certificate): boolean {
  return certificates.some(({ raw }) => raw.equals(certificate.raw));
}
