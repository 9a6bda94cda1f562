#!/usr/bin/env node
import { launchProgram, selectProgram } from '../core/program.ts';

launchProgram(selectProgram());
