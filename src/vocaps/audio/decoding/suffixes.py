"""The suffixes of files that say for themselves how to decode them."""

_NAMES = """
    3g2 3ga 3gp 3gpp aa3 aac ac3 adts aif aifc aiff amr ape asf au avi awb bwf caf dss dts dv ec3 eac3 f4a f4v flac flv
    gsm m2a m2t m2ts m4a m4b m4r m4v mka mkv mov mp2 mp3 mp4 mpa mpc mpeg mpg mpga mts mxf nist oga ogg ogv ogx oma
    opus qcp qt qta ra rf64 rm rmvb shn snd sph spx tak ts tta vob voc w64 wav wav49 wave weba webm wma wmv wtv wv
"""
CONTAINER_SUFFIXES = frozenset(f".{name}" for name in _NAMES.split())
