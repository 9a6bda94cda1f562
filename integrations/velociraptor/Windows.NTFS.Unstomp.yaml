name: Custom.Windows.NTFS.Unstomp
author: The Unstomp project
description: |
  Finds files whose timestamps were forged on a live NTFS volume, recovers the
  original times, and uploads the signed case.

  Upload unstomp.exe as the tool Unstomp before the first collection.

  Each collection signs with a new key, which is deleted with the temporary
  directory. Check the case with `unstomp verify-db case --key host.pub`.

  Read Outcome before Findings. No findings mean nothing unless the scan
  finished, and little outside the periods that its summary gives.

type: CLIENT

required_permissions:
  - EXECVE

tools:
  - name: Unstomp
    serve_locally: true

precondition: SELECT OS FROM info() WHERE OS = 'windows'

parameters:
  - name: Evidence
    description: A live volume or disk, or a disk image or collection on the host.
    default: '\\.\C:'

sources:
  - name: Outcome
    query: |
      LET Tool <= SELECT OSPath
        FROM Artifact.Generic.Utils.FetchBinary(ToolName="Unstomp", TemporaryOnly=TRUE)
      LET WorkDirectory <= tempdir(remove_last=TRUE)

      LET Keygen <= SELECT *
        FROM execve(cwd=WorkDirectory, argv=[Tool[0].OSPath, "keygen", "host"])
      LET Scan <= SELECT *
        FROM execve(cwd=WorkDirectory, length=10000000,
                    argv=[Tool[0].OSPath, "scan", Evidence, "--key", "host.key", "--case", "case", "--format", "jsonl", "--out", "findings.jsonl"])

      SELECT if(condition=ReturnCode = 0, then="nothing found",
                else=if(condition=ReturnCode = 2, then="findings", else="not finished")) AS Outcome,
             ReturnCode, Stderr AS Summary
      FROM Scan

  - name: Findings
    query: |
      SELECT * FROM parse_jsonl(filename=path_join(components=[WorkDirectory, "findings.jsonl"]))

  - name: Uploads
    query: |
      SELECT upload(file=OSPath, name=if(condition=Name = "host.pub", then=Name,
                                         else="case/ledger/" + Name)) AS Upload
      FROM glob(root=WorkDirectory, globs=["host.pub", "case/ledger/*"])
      WHERE NOT IsDir
