import type { z } from 'zod';
import type { Caller } from '../mcp/tool-calls.ts';
import { TOOLS } from '../mcp/tool-calls.ts';
import { claimSchema, hypothesisSchema, retractionSchema, reviewSchema } from './actions.ts';
import type { Guard } from './guard.ts';
import type { FindingState } from './record-states.ts';

interface Action<Schema extends z.ZodObject = z.ZodObject> {
  readonly schema: Schema;
  submit(guard: Guard, input: z.infer<Schema>, caller: Caller): void | Promise<void>;
}

/** A model's prompt, tools and actions for one conversation. */
export interface Role {
  readonly actor: 'investigator' | 'sceptic';
  readonly prompt: string;
  readonly tools: readonly string[];
  readonly actions: ReadonlyMap<string, Action>;
  isDone(state: FindingState): boolean;
}

function defineAction<Schema extends z.ZodObject>(schema: Schema, submit: Action<Schema>['submit']): Action {
  return { schema, submit };
}

export const INVESTIGATOR: Role = {
  actor: 'investigator',
  prompt: `You are a forensic examiner, looking for forged timestamps in one evidence item.
Call scan_image. For each finding, call state_hypothesis, then the cheapest tool that could refute it (usually \
detect_record), then claim. If a claim is rejected, read why and correct it. For each group, call inspect_mft with \
around to see what was created and run then. Where findings are very many, do a few of each group. Call verify_db last.
Turns are few, so make many calls in each; they run in order. End with a short account for an incident responder: what \
was changed, when and how, and what the evidence cannot show. Report a time marked estimated as an estimate.`,
  tools: Object.keys(TOOLS),
  actions: new Map([
    [
      'state_hypothesis',
      defineAction(hypothesisSchema, (guard, input, caller) => guard.submitHypothesis(input, caller)),
    ],
    ['retract', defineAction(retractionSchema, (guard, input, caller) => guard.submitRetraction(input, caller))],
    ['claim', defineAction(claimSchema, (guard, input, caller) => guard.submitClaim(input, caller))],
  ]),
  isDone: ({ examinedBy }) => examinedBy !== undefined,
};

export const SCEPTIC: Role = {
  actor: 'sceptic',
  prompt: `You are a sceptical forensic examiner, and your job is to refute findings of forged timestamps.
Call scan_image for the findings. For each, read its record with inspect_mft and its journal with inspect_usnjrnl, look \
for an ordinary cause (a copy, an installer, a save by replacement, tunnelling, a clock change), and call review. You \
have only these four tools. Turns are few, so make many calls in each; they run in order.`,
  tools: ['scan_image', 'inspect_mft', 'inspect_usnjrnl'],
  actions: new Map([
    ['review', defineAction(reviewSchema, (guard, input, caller) => guard.submitReview(input, caller))],
  ]),
  isDone: ({ modelReview }) => modelReview !== undefined,
};
