"""Library functions that can fail, and the usual ways in which each does, likeliest first."""

from typing import NamedTuple


class Failure(NamedTuple):
    returns: int
    errno: str = ""


_EOF = -1
_EAI_NONAME, _EAI_MEMORY = -2, -10
_EIO, _ENOMEM, _EAGAIN, _ERANGE = 5, 12, 11, 34


def _with(returns: int, errors: str) -> tuple[Failure, ...]:
    return tuple(Failure(returns, error) for error in errors.split())


def _plainly(*results: int) -> tuple[Failure, ...]:
    return tuple(map(Failure, results))


_LIBC = {
    """malloc calloc realloc reallocarray strdup strndup aligned_alloc memalign
    open_memstream fmemopen""": _with(0, "ENOMEM"),
    "posix_memalign": _plainly(_ENOMEM),
    "asprintf vasprintf mmap mmap64 getifaddrs getline getdelim": _with(-1, "ENOMEM"),
    # Files
    "fopen fopen64 freopen freopen64 opendir realpath": _with(0, "EACCES ENOENT"),
    "fdopen fdopendir tmpfile getcwd": _with(0, "ENOMEM"),
    "fread fgets readdir readdir64": _with(0, "EIO"),
    "fwrite": _with(0, "ENOSPC"),
    "fputs fputc fflush fclose": _with(_EOF, "ENOSPC"),
    "open open64 openat openat64 creat mkstemp scandir": _with(-1, "EACCES ENOENT"),
    "stat stat64 lstat lstat64 access unlink remove rename rmdir": _with(-1, "EACCES ENOENT"),
    "mkdir": _with(-1, "EACCES EEXIST"),
    "chdir chroot chmod fchmod chown fchown": _with(-1, "EPERM"),
    """fseek fseeko ftell ftello lseek lseek64 fstat fstat64 fsync fdatasync ftruncate
    pread pread64 pwrite pwrite64 close""": _with(-1, "EIO"),
    "flock lockf": _with(-1, "EAGAIN"),
    "fileno fcntl fcntl64 ioctl": _with(-1, "EBADF"),
    "dup dup2 pipe pipe2 eventfd timerfd_create signalfd socketpair": _with(-1, "EMFILE"),
    # Sockets
    "socket": _with(-1, "EMFILE EAFNOSUPPORT"),
    "bind": _with(-1, "EADDRINUSE EACCES EADDRNOTAVAIL"),
    "listen": _with(-1, "EADDRINUSE"),
    "accept accept4": _with(-1, "EMFILE ENFILE ECONNABORTED"),
    "connect": _with(-1, "ECONNREFUSED ENETUNREACH EAGAIN"),
    "read readv recv recvfrom recvmsg": (*_with(-1, "ECONNRESET EAGAIN EINTR EIO"), Failure(0)),
    "write writev send sendto sendmsg": _with(-1, "ECONNRESET EAGAIN EINTR EPIPE"),
    "setsockopt getsockopt": _with(-1, "ENOPROTOOPT"),
    "getpeername shutdown": _with(-1, "ENOTCONN"),
    "getsockname": _with(-1, "ENOBUFS"),
    "epoll_create epoll_create1": _with(-1, "EMFILE"),
    "epoll_ctl": _with(-1, "ENOMEM EEXIST"),
    "epoll_wait epoll_pwait poll ppoll select pselect": _with(-1, "EINVAL EINTR"),
    "getaddrinfo getaddrinfo_a getnameinfo": _plainly(_EAI_NONAME, _EAI_MEMORY),
    "gethostbyname dlopen dlsym strftime setlocale": _plainly(0),
    "gethostname": _with(-1, "ENAMETOOLONG"),
    "inet_ntop": _with(0, "ENOSPC"),
    "inet_pton": (Failure(0), Failure(-1, "EAFNOSUPPORT")),
    # The process
    """setuid seteuid setreuid setresuid setgid setegid setregid setresgid setgroups initgroups
    setsid setrlimit""": _with(-1, "EPERM"),
    "getpwnam getpwuid getgrnam getgrgid": _with(0, "EIO"),
    "getpwnam_r getpwuid_r getgrnam_r getgrgid_r": _plainly(_EIO, _ERANGE),
    "fork daemon": _with(-1, "EAGAIN"),
    "pthread_create": _plainly(_EAGAIN),
    "pthread_mutex_init pthread_cond_init": _plainly(_ENOMEM),
    "clock_gettime gettimeofday sigaction getrlimit": _with(-1, "EINVAL"),
    "localtime localtime_r gmtime gmtime_r": _with(0, "EOVERFLOW"),
    "getrandom getentropy": _with(-1, "ENOSYS"),
}

_OPENSSL = {
    # These return NULL.
    """CRYPTO_malloc CRYPTO_zalloc CRYPTO_strdup SSL_CTX_new SSL_new SSL_get_ex_data
    SSL_get_peer_certificate SSL_get1_peer_certificate SSL_get_peer_cert_chain
    SSL_load_client_CA_file SSL_CTX_get_cert_store
    BIO_new BIO_new_socket BIO_new_file BIO_new_mem_buf BIO_new_fp BN_new BN_bin2bn
    EVP_MD_CTX_new EVP_CIPHER_CTX_new EVP_PKEY_new EVP_PKEY_CTX_new EVP_get_digestbyname
    EVP_MD_fetch EVP_get_cipherbyname HMAC HMAC_CTX_new EC_KEY_new_by_curve_name
    PEM_read_DHparams PEM_read_bio_DHparams PEM_read_bio_Parameters PEM_read_X509
    PEM_read_bio_X509 PEM_read_PrivateKey PEM_read_bio_PrivateKey d2i_X509
    ENGINE_by_id ENGINE_load_private_key UI_create_method
    X509_new X509_STORE_new X509_STORE_CTX_new X509_STORE_add_lookup X509_get_subject_name
    X509_get_issuer_name X509_get_ext_d2i X509_NAME_get_entry X509_NAME_ENTRY_get_data
    X509_NAME_oneline X509_STORE_CTX_get_ex_data X509_STORE_CTX_get_current_cert
    d2i_OCSP_RESPONSE OCSP_response_get1_basic OCSP_resp_get0 OCSP_cert_to_id
    OPENSSL_sk_new_null OPENSSL_sk_value""": _plainly(0),
    # These return 1 when they succeed.
    """OPENSSL_init_ssl OPENSSL_init_crypto RAND_bytes RAND_priv_bytes SSL_ctrl SSL_CTX_ctrl
    SSL_set_fd SSL_set_ex_data SSL_set1_host SSL_CTX_set_ex_data SSL_CTX_check_private_key
    SSL_CTX_load_verify_locations SSL_CTX_load_verify_file SSL_CTX_load_verify_dir
    SSL_CTX_set_default_verify_paths SSL_CTX_set_cipher_list SSL_CTX_set_ciphersuites
    SSL_CTX_set_session_id_context SSL_CTX_set0_tmp_dh_pkey SSL_CTX_use_PrivateKey
    SSL_CTX_use_PrivateKey_file SSL_CTX_use_certificate SSL_CTX_use_certificate_file
    SSL_CTX_use_certificate_chain_file SSL_CTX_use_psk_identity_hint SSL_read_ex SSL_write_ex
    BN_hex2bn BN_dec2bn BN_bn2bin EVP_DigestInit EVP_DigestInit_ex EVP_DigestUpdate
    EVP_DigestFinal EVP_DigestFinal_ex EVP_Digest EVP_EncryptInit_ex EVP_EncryptUpdate
    EVP_EncryptFinal_ex EVP_DecryptInit_ex EVP_DecryptUpdate EVP_DecryptFinal_ex
    PKCS5_PBKDF2_HMAC ENGINE_init ENGINE_set_default ENGINE_ctrl_cmd ENGINE_ctrl_cmd_string
    X509_load_crl_file X509_load_cert_file X509_STORE_add_cert X509_STORE_set_flags
    X509_STORE_CTX_init X509_verify_cert X509_digest PEM_write_bio_X509
    OCSP_basic_verify OCSP_check_validity OCSP_resp_find_status""": _plainly(0),
    # These return 0 when they succeed.
    "SSL_CTX_set_alpn_protos SSL_set_alpn_protos": _plainly(1),
    """CRYPTO_get_ex_new_index X509_NAME_get_index_by_NID X509_NAME_get_text_by_NID
    X509_NAME_print_ex OCSP_single_get0_status ASN1_STRING_to_UTF8 BIO_read BIO_write
    BIO_gets BIO_puts""": _plainly(-1),
    "SSL_accept SSL_connect SSL_do_handshake SSL_read SSL_write SSL_shutdown": (
        *_with(-1, "ECONNRESET EAGAIN"),
        Failure(0),
    ),
    # It is only asked after a failure. SSL_ERROR_SSL, _WANT_READ, _WANT_WRITE, _SYSCALL and
    # _ZERO_RETURN are the kinds of failure that it can report.
    "SSL_get_error": _plainly(1, 2, 3, 5, 6),
}

FALLIBLE: dict[str, tuple[Failure, ...]] = {
    name: failures for names, failures in (_LIBC | _OPENSSL).items() for name in names.split()
}
