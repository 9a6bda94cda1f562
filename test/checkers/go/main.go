// An independent checker of Unstomp's ledger, written from docs/ledger.md on Go's sumdb/note and sumdb/tlog.
//
//	checker case KEY.pub LEDGER                 the checkpoint, every leaf's signature, and the root
//	checker proof KEY.pub PROOF...              each leaf's signature and inclusion
//	checker consistency KEY.pub OLD NEW HASH... a consistency proof between two checkpoints
package main

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/mod/sumdb/note"
	"golang.org/x/mod/sumdb/tlog"
)

type checkpoint struct {
	origin string
	size   int64
	root   tlog.Hash
}

var key note.Verifier

func main() {
	log.SetFlags(0)
	key = must(note.NewVerifier(strings.TrimSpace(readFile(os.Args[2]))))
	switch args := os.Args[3:]; os.Args[1] {
	case "case":
		verifyCase(args[0])
	case "proof":
		for _, path := range args {
			verifyProof(readFile(path))
		}
	case "consistency":
		earlier, later := verifyCheckpoint(readFile(args[0])), verifyCheckpoint(readFile(args[1]))
		require(earlier.origin == later.origin, "the checkpoints have different origins")
		requireNoError(tlog.CheckTree(parseHashes(args[2:]), later.size, later.root, earlier.size, earlier.root))
		fmt.Println("consistency", earlier.size, later.size)
	default:
		log.Fatal("unknown command")
	}
}

func verifyCase(directory string) {
	head := verifyCheckpoint(readFile(filepath.Join(directory, "checkpoint")))
	lines := strings.Split(readFile(filepath.Join(directory, "leaves.jsonl")), "\n")
	require(int64(len(lines)) == head.size+1 && lines[head.size] == "", "the line count differs from the tree size")

	var stored []tlog.Hash
	reader := tlog.HashReaderFunc(func(indexes []int64) (hashes []tlog.Hash, _ error) {
		for _, index := range indexes {
			hashes = append(hashes, stored[index])
		}
		return hashes, nil
	})
	for index, line := range lines[:head.size] {
		verifyLeaf([]byte(line), head.origin, int64(index))
		stored = append(stored, must(tlog.StoredHashes(int64(index), []byte(line), reader))...)
	}
	require(must(tlog.TreeHash(head.size, reader)) == head.root, "the root hash differs from the checkpoint")
	fmt.Println("case", head.size, head.root)
}

func verifyProof(text string) {
	proof, signedNote, _ := strings.Cut(text, "\n\n")
	lines := strings.Split(proof, "\n")
	require(lines[0] == "c2sp.org/tlog-proof@v1", "not a proof")
	leaf := must(base64.StdEncoding.DecodeString(cutPrefix("extra ", lines[1])))
	index := must(strconv.ParseInt(cutPrefix("index ", lines[2]), 10, 64))
	head := verifyCheckpoint(signedNote)
	verifyLeaf(leaf, head.origin, index)
	requireNoError(tlog.CheckRecord(parseHashes(lines[3:]), head.size, head.root, index, tlog.RecordHash(leaf)))
	fmt.Println("proof", index)
}

func verifyLeaf(line []byte, origin string, index int64) {
	var leaf struct {
		Body      json.RawMessage
		Index     int64
		Signature []byte
		Version   int
	}
	requireNoError(json.Unmarshal(line, &leaf))
	require(leaf.Version == 1 && leaf.Index == index, "unexpected leaf version or index")
	message := fmt.Sprintf("unstomp leaf v1\x00%s\x00%d\x00%s", origin, index, leaf.Body)
	require(key.Verify([]byte(message), leaf.Signature), "invalid leaf signature")
}

func verifyCheckpoint(signedNote string) checkpoint {
	lines := strings.Split(must(note.Open([]byte(signedNote), note.VerifierList(key))).Text, "\n")
	return checkpoint{lines[0], must(strconv.ParseInt(lines[1], 10, 64)), must(tlog.ParseHash(lines[2]))}
}

func parseHashes(texts []string) (hashes []tlog.Hash) {
	for _, text := range texts {
		hashes = append(hashes, must(tlog.ParseHash(text)))
	}
	return hashes
}

func cutPrefix(prefix, line string) string {
	require(strings.HasPrefix(line, prefix), "expected a line that starts with "+prefix)
	return line[len(prefix):]
}

func readFile(path string) string {
	return string(must(os.ReadFile(path)))
}

func must[T any](value T, err error) T {
	requireNoError(err)
	return value
}

func requireNoError(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func require(condition bool, message string) {
	if !condition {
		log.Fatal(message)
	}
}
