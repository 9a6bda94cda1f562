/* Edits an NTFS image through libntfs-3g, an independent writer. One tab-separated command a line:
 *   mkdir PATH | put PATH FILE [STREAM OFFSET] | link PATH NEW | short PATH NAME | compress DIRECTORY | fragment
 * A "^" in a name stands for the unpaired surrogate U+D800. */
#define HAVE_STDINT_H 1
#define HAVE_STDARG_H 1
#define HAVE_TIME_H 1
#define HAVE_SYS_STAT_H 1
#define HAVE_SYS_TYPES_H 1
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <sys/stat.h>
#include <ntfs-3g/types.h>
#include <ntfs-3g/volume.h>
#include <ntfs-3g/attrib.h>
#include <ntfs-3g/dir.h>

#define CHECK(x) do { if (!(x)) { perror(#x); exit(1); } } while (0)

static ntfs_volume *volume;
static ntfschar name[256];

static int encode_name(const char *text) {
  int length = 0;
  for (; text[length]; length++) name[length] = text[length] == '^' ? 0xd800 : text[length];
  return length;
}

/* Opens the parent directory of `path`, and stores the base name in `name`. */
static ntfs_inode *open_parent_directory(const char *path, int *length) {
  const char *slash = strrchr(path, '/');
  char *parent_path = strndup(path, slash - path + 1);
  ntfs_inode *directory = ntfs_pathname_to_inode(volume, NULL, parent_path);
  CHECK(directory);
  *length = encode_name(slash + 1);
  return directory;
}

static void write_stream(ntfs_inode *file, const char *from, const char *stream, s64 position) {
  static char bytes[1 << 16];
  int length = stream ? encode_name(stream) : 0;
  if (stream) CHECK(!ntfs_attr_add(file, AT_DATA, name, length, NULL, 0));
  ntfs_attr *data = ntfs_attr_open(file, AT_DATA, stream ? name : AT_UNNAMED, length);
  FILE *input = fopen(from, "rb");
  CHECK(data && input);
  for (size_t count; (count = fread(bytes, 1, sizeof bytes, input)); position += count)
    CHECK(ntfs_attr_pwrite(data, position, count, bytes) == (s64)count);
  fclose(input);
  if (NAttrNonResident(data) && data->data_flags & ATTR_COMPRESSION_MASK) CHECK(!ntfs_attr_pclose(data));
  ntfs_attr_close(data);
}

/* Marks every other eight clusters as used, so that later allocations are fragmented. */
static void fragment_free_space(void) {
  for (s64 offset = 0; offset < volume->nr_clusters / 8; offset += 2) CHECK(ntfs_attr_pwrite(volume->lcnbmp_na, offset, 1, "\xff") == 1);
}

int main(int argc, char **argv) {
  CHECK(argc == 2 && (volume = ntfs_mount(argv[1], 0)));
  NVolSetShowSysFiles(volume);
  NVolSetShowHidFiles(volume);
  NVolSetCompression(volume);
  for (char line[4096]; fgets(line, sizeof line, stdin);) {
    char *fields[5];
    for (int index = 0; index < 5; index++) fields[index] = strtok(index ? NULL : line, "\t\n");
    if (!strcmp(fields[0], "fragment")) {
      fragment_free_space();
      continue;
    }
    if (!strcmp(fields[0], "compress")) {
      ntfs_inode *directory = ntfs_pathname_to_inode(volume, NULL, fields[1]);
      CHECK(directory);
      directory->flags |= FILE_ATTR_COMPRESSED;
      NInoSetDirty(directory);
      CHECK(!ntfs_inode_close(directory));
      continue;
    }
    int length, is_link = !strcmp(fields[0], "link"), is_short = !strcmp(fields[0], "short");
    ntfs_inode *file = is_link || is_short ? ntfs_pathname_to_inode(volume, NULL, fields[1]) : NULL;
    ntfs_inode *directory = open_parent_directory(fields[is_link ? 2 : 1], &length);
    if (is_short) {
      CHECK(!ntfs_set_ntfs_dos_name(file, directory, fields[2], strlen(fields[2]), 0));
      continue;
    }
    if (is_link) CHECK(!ntfs_link(file, directory, name, length));
    else CHECK(file = ntfs_create(directory, 0x100, name, length, strcmp(fields[0], "mkdir") ? S_IFREG : S_IFDIR));
    if (!strcmp(fields[0], "put")) write_stream(file, fields[2], fields[3], fields[4] ? atoll(fields[4]) : 0);
    CHECK(!ntfs_inode_close(directory) && !ntfs_inode_close(file));
  }
  return ntfs_umount(volume, 0);
}
