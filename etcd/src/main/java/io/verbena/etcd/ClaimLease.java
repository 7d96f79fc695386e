package io.verbena.etcd;

import io.etcd.jetcd.ByteSequence;
import io.etcd.jetcd.KeyValue;
import io.etcd.jetcd.kv.TxnResponse;
import io.etcd.jetcd.lease.LeaseKeepAliveResponse;
import io.etcd.jetcd.op.Cmp;
import io.etcd.jetcd.op.CmpTarget;
import io.etcd.jetcd.op.Op;
import io.etcd.jetcd.options.DeleteOption;
import io.etcd.jetcd.options.GetOption;
import io.etcd.jetcd.options.PutOption;
import io.verbena.control.ControlPlane;
import java.util.Map;
import java.util.UUID;

/**
 * The etcd lease behind a claim, and the claim's key. The key's value is the holder's token and a generation. Each
 * write is conditional on that value, and each {@link #acquire} raises the generation, so a write that has timed out
 * cannot overwrite a later one. Not thread-safe.
 */
final class ClaimLease {
    /** The empty record. Writing it deletes the record's key. */
    static final byte[] WITHDRAWN = {};

    private static final long NO_LEASE = 0;

    private final EtcdClient etcd;

    private final String token =
            "%s pid %d #".formatted(UUID.randomUUID(), ProcessHandle.current().pid());
    private volatile int node;
    private ByteSequence key;
    private long generation;
    private long leaseId = NO_LEASE;

    ClaimLease(EtcdClient etcd, int node) {
        this.etcd = etcd;
        this.node = node;
        this.key = etcd.claimKey(node);
    }

    /** Any thread may call this. */
    int node() {
        return node;
    }

    /** Aims at another id. Call this only after {@link #acquire} has returned false. */
    void moveTo(int otherNode) {
        node = otherNode;
        key = etcd.claimKey(otherNode);
    }

    /** Returns false if another process holds the key. After a success, the caller must rewrite every record. */
    boolean acquire() throws EtcdClient.CallFailure, InterruptedException {
        if (!renew())
            leaseId = EtcdClient.await(
                            () -> etcd.client.getLeaseClient().grant(ControlPlane.CLAIM_LIFETIME.toSeconds()))
                    .getID();
        generation++;
        TxnResponse first = putIf(new Cmp(key, Cmp.Op.EQUAL, CmpTarget.createRevision(0)));
        if (first.isSucceeded()) return true;
        KeyValue holder = first.getGetResponses().getFirst().getKvs().getFirst();
        if (!holder.getValue().startsWith(EtcdClient.bytes(token))) return false;
        if (putIf(new Cmp(key, Cmp.Op.EQUAL, CmpTarget.modRevision(holder.getModRevision())))
                .isSucceeded()) return true;
        throw new EtcdClient.CallFailure("the claim changed meanwhile", false, null);
    }

    private TxnResponse putIf(Cmp condition) throws EtcdClient.CallFailure, InterruptedException {
        return EtcdClient.await(() -> etcd.client
                .getKVClient()
                .txn()
                .If(condition)
                .Then(put(key, value()))
                .Else(Op.get(key, GetOption.DEFAULT))
                .commit());
    }

    private Op put(ByteSequence target, ByteSequence value) {
        return Op.put(target, value, PutOption.builder().withLeaseId(leaseId).build());
    }

    private Op change(ByteSequence target, byte[] record) {
        return record.length == 0 ? Op.delete(target, DeleteOption.DEFAULT) : put(target, ByteSequence.from(record));
    }

    private ByteSequence value() {
        return EtcdClient.bytes(token + generation);
    }

    /** Returns false if the lease has expired. */
    boolean renew() throws EtcdClient.CallFailure, InterruptedException {
        try {
            return leaseId != NO_LEASE && keepAlive().getTTL() > 0;
        } catch (EtcdClient.CallFailure failure) {
            if (String.valueOf(failure.getMessage()).contains("lease not found")) return false;
            throw failure;
        }
    }

    /**
     * Newer releases of etcd refuse a renewal whose authentication token is stale. jetcd replaces such a token when a
     * read is refused, but not when a renewal is, so this method reads a key and tries again. Calls go to the members in
     * turn, and some members may still accept the token, so one read is not always enough.
     */
    private LeaseKeepAliveResponse keepAlive() throws EtcdClient.CallFailure, InterruptedException {
        for (int reads = 0; ; reads++) {
            try {
                return EtcdClient.await(() -> etcd.client.getLeaseClient().keepAliveOnce(leaseId));
            } catch (EtcdClient.CallFailure failure) {
                if (!failure.isAuthTokenStale() || reads == etcd.endpointCount()) throw failure;
            }
            EtcdClient.await(() -> etcd.client.getKVClient().get(key));
        }
    }

    /** Returns false, having written nothing, if the claim's key has changed since {@link #acquire}. */
    boolean write(Map<String, byte[]> records) throws EtcdClient.CallFailure, InterruptedException {
        Op[] puts = records.entrySet().stream()
                .map(record -> change(etcd.recordKey(node, record.getKey()), record.getValue()))
                .toArray(Op[]::new);
        return EtcdClient.await(() -> etcd.client
                        .getKVClient()
                        .txn()
                        .If(new Cmp(key, Cmp.Op.EQUAL, CmpTarget.value(value())))
                        .Then(puts)
                        .commit())
                .isSucceeded();
    }

    /** Ignores failures, because the lease expires by itself. */
    void revoke() {
        try {
            if (leaseId != NO_LEASE)
                EtcdClient.await(() -> etcd.client.getLeaseClient().revoke(leaseId));
        } catch (EtcdClient.CallFailure | InterruptedException _) {
            leaseId = NO_LEASE;
        }
    }
}
