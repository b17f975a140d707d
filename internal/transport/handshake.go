package transport

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"
)

// Every stream opens with a handshake, whose first message keeps its form in all versions:
//
//	caller: header = its protocol version in decimal, body = its nonce
//	server: body = its nonce
//	caller: body = HMAC(secret, "caller", both nonces)
//	server: body = HMAC(secret, "server", both nonces)
//
// Without a secret the nonces are empty and the proofs are left out. Fresh nonces make a recorded proof
// worthless, and the caller goes first so that a stranger gets nothing to guess the secret against.
const (
	nonceBytes       = 16
	handshakeTimeout = 10 * time.Second
)

var errWrongSecret = errors.New("refused: the two nodes do not have the same --secret")

func newNonce(secret string) []byte {
	if secret == "" {
		return nil
	}
	nonce := make([]byte, nonceBytes)
	_, _ = rand.Read(nonce) // never fails
	return nonce
}

func proof(secret, role string, callerNonce, serverNonce []byte) []byte {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write(slices.Concat([]byte("weir rpc "+role), callerNonce, serverNonce))
	return mac.Sum(nil)
}

func expectProof(conn Conn, want []byte) error {
	_, got, err := conn.Recv()
	if err == nil && !hmac.Equal(got, want) {
		return errWrongSecret
	}
	return err
}

// greet is the caller's side. It leaves a failure to send for the next Recv, which knows the reason.
func greet(conn Conn, version int, secret string) error {
	ours := newNonce(secret)
	_ = conn.Send(strconv.AppendInt(nil, int64(version), 10), ours)
	_, theirs, err := conn.Recv()
	if err != nil || secret == "" {
		return err
	}
	want := proof(secret, "server", ours, theirs)
	_ = conn.Send(nil, proof(secret, "caller", ours, theirs))
	return expectProof(conn, want)
}

// admit is the server's side. It calls accepted before its last message, after which the caller may send anything.
func admit(conn Conn, version int, secret string, accepted func()) error {
	header, theirs, err := conn.Recv()
	if err != nil {
		return err
	}
	if spoken, err := strconv.Atoi(string(header)); err != nil {
		return errors.New("refused: this port serves only the nodes of a weir cluster")
	} else if spoken != version {
		return fmt.Errorf("refused: the caller speaks protocol version %d and the node called speaks %d; run the same weir on every node", spoken, version)
	}
	ours := newNonce(secret)
	if len(theirs) != len(ours) {
		return errWrongSecret
	}
	if secret == "" {
		accepted()
		return conn.Send(nil, nil)
	}
	if err := conn.Send(nil, ours); err != nil {
		return err
	}
	answer := proof(secret, "server", theirs, ours)
	if err := expectProof(conn, proof(secret, "caller", theirs, ours)); err != nil {
		return err
	}
	accepted()
	return conn.Send(nil, answer)
}
