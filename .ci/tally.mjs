import { readFileSync } from 'node:fs';

const { numTotalTests, numPassedTests, numFailedTests } = JSON.parse(readFileSync(process.argv[2], 'utf8'));
const skipped = numTotalTests - numPassedTests - numFailedTests;
console.log(`${numPassedTests} passed, ${numFailedTests} failed, ${skipped} skipped`);
process.exitCode = numFailedTests + skipped > 0 ? 1 : 0;
