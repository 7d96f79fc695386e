package io.verbena.internal.util;

import java.util.ArrayList;
import java.util.List;
import java.util.concurrent.atomic.AtomicReferenceArray;
import org.jspecify.annotations.Nullable;

/** A thread-safe hash map whose lookups take no lock and box no key. Each update copies its bucket's chain. */
public final class LongMap<V> {
    private record Node<V>(long key, V value, @Nullable Node<V> next) {}

    private volatile AtomicReferenceArray<@Nullable Node<V>> buckets = new AtomicReferenceArray<>(8);
    private int size;

    public @Nullable V get(long key) {
        AtomicReferenceArray<@Nullable Node<V>> table = buckets;
        for (Node<V> node = table.get(index(key, table)); node != null; node = node.next) {
            if (node.key == key) return node.value;
        }
        return null;
    }

    /** Returns false, and changes nothing, if the key is already present. */
    public synchronized boolean add(long key, V value) {
        if (get(key) != null) return false;
        if (++size > buckets.length() / 2) grow();
        link(buckets, key, value);
        return true;
    }

    public synchronized @Nullable V remove(long key) {
        V removed = get(key);
        if (removed == null) return null;
        int index = index(key, buckets);
        Node<V> rest = null;
        for (Node<V> node = buckets.get(index); node != null; node = node.next) {
            if (node.key != key) rest = new Node<>(node.key, node.value, rest);
        }
        buckets.set(index, rest);
        size--;
        return removed;
    }

    public synchronized int size() {
        return size;
    }

    public synchronized List<V> values() {
        List<V> values = new ArrayList<>(size);
        for (int i = 0; i < buckets.length(); i++) {
            for (Node<V> node = buckets.get(i); node != null; node = node.next) values.add(node.value);
        }
        return values;
    }

    private void grow() {
        var grown = new AtomicReferenceArray<@Nullable Node<V>>(buckets.length() * 2);
        for (int i = 0; i < buckets.length(); i++) {
            for (Node<V> node = buckets.get(i); node != null; node = node.next) link(grown, node.key, node.value);
        }
        buckets = grown;
    }

    private void link(AtomicReferenceArray<@Nullable Node<V>> table, long key, V value) {
        int index = index(key, table);
        table.set(index, new Node<>(key, value, table.get(index)));
    }

    private int index(long key, AtomicReferenceArray<@Nullable Node<V>> table) {
        return (int) ((key * 0x9E37_79B9_7F4A_7C15L) >>> 40) & (table.length() - 1); // Fibonacci hashing.
    }
}
