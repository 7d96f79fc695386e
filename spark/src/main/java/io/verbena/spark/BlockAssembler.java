package io.verbena.spark;

import java.io.IOException;
import java.nio.ByteBuffer;
import java.util.ArrayList;
import java.util.List;
import org.apache.spark.network.buffer.ManagedBuffer;
import org.apache.spark.network.shuffle.DownloadFile;
import org.apache.spark.network.shuffle.DownloadFileManager;
import org.apache.spark.network.shuffle.DownloadFileWritableChannel;
import org.apache.spark.network.util.TransportConf;
import org.jspecify.annotations.Nullable;

/** Assembles fetched chunks into blocks, one block at a time. Closing it discards the unfinished block. */
interface BlockAssembler extends AutoCloseable {
    /** Appends a chunk to the current block, and takes ownership of the chunk. */
    void add(FetchedChunk chunk) throws IOException;

    /** Completes the current block and returns it. The caller must release the block. */
    ManagedBuffer finish() throws IOException;

    @Override
    void close() throws IOException;

    final class InMemory implements BlockAssembler {
        private final List<FetchedChunk> chunks = new ArrayList<>();

        @Override
        public void add(FetchedChunk chunk) {
            chunks.add(chunk);
        }

        @Override
        public ManagedBuffer finish() {
            var block = new FetchedBlockBuffer(chunks);
            chunks.clear();
            return block;
        }

        @Override
        public void close() {
            chunks.forEach(FetchedChunk::close);
        }
    }

    /** Writes blocks that Spark finds too large for memory to files. Spark deletes the finished files. */
    final class OnDisk implements BlockAssembler {
        private record Download(DownloadFile file, DownloadFileWritableChannel channel) {}

        private final DownloadFileManager files;
        private final TransportConf conf;
        private @Nullable Download download;

        OnDisk(DownloadFileManager files, TransportConf conf) {
            this.files = files;
            this.conf = conf;
        }

        private Download current() throws IOException {
            if (download == null) {
                DownloadFile file = files.createTempFile(conf);
                download = new Download(file, file.openForWriting());
            }
            return download;
        }

        @Override
        public void add(FetchedChunk chunk) throws IOException {
            try (chunk) {
                ByteBuffer bytes = chunk.bytes().asByteBuffer();
                while (bytes.hasRemaining()) current().channel.write(bytes);
            }
        }

        @Override
        public ManagedBuffer finish() throws IOException {
            Download finished = current();
            ManagedBuffer block = finished.channel.closeAndRead();
            download = null;
            if (!files.registerTempFileToClean(finished.file)) finished.file.delete();
            return block;
        }

        @Override
        public void close() throws IOException {
            if (download == null) return;
            download.file.delete();
            download.channel.close();
        }
    }
}
