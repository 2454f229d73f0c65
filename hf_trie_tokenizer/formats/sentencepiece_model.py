"""Defines the fields of a SentencePiece .model file that this package reads or changes.

sentencepiece ships generated classes for the whole file. But those of sentencepiece 0.2.3 cannot be
imported with a protobuf older than 7.36.1, and since it does not declare that requirement, pip
installs such pairs. This schema works with any version of protobuf. Fields that are not named here
are preserved when a model is written back.
"""

from typing import Any

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format

_SCHEMA = """
name: "sentencepiece_model.proto"
message_type {
  name: "Model"
  field { number: 1 name: "pieces" type_name: "Piece" label: LABEL_REPEATED }
  field { number: 2 name: "trainer_spec" type_name: "Trainer" }
  field { number: 3 name: "normalizer_spec" type_name: "Normalizer" }
  field { number: 5 name: "denormalizer_spec" type_name: "Normalizer" }
}
message_type {
  name: "Piece"
  field { number: 1 name: "piece" type: TYPE_STRING }
  field { number: 3 name: "type" type_name: "Type" }
  enum_type {
    name: "Type"
    value { number: 1 name: "NORMAL" }
    value { number: 2 name: "UNKNOWN" }
    value { number: 3 name: "CONTROL" }
    value { number: 4 name: "USER_DEFINED" }
    value { number: 5 name: "UNUSED" }
    value { number: 6 name: "BYTE" }
  }
}
message_type {
  name: "Trainer"
  field { number: 3 name: "model_type" type_name: "Algorithm" }
  field { number: 24 name: "treat_whitespace_as_suffix" type: TYPE_BOOL }
  field { number: 35 name: "byte_fallback" type: TYPE_BOOL }
  enum_type {
    name: "Algorithm"
    value { number: 1 name: "UNIGRAM" }
    value { number: 2 name: "BPE" }
    value { number: 3 name: "WORD" }
    value { number: 4 name: "CHAR" }
  }
}
message_type {
  name: "Normalizer"
  field { number: 2 name: "precompiled_charsmap" type: TYPE_BYTES }
  field { number: 3 name: "add_dummy_prefix" type: TYPE_BOOL default_value: "true" }
  field { number: 4 name: "remove_extra_whitespaces" type: TYPE_BOOL default_value: "true" }
  field { number: 5 name: "escape_whitespaces" type: TYPE_BOOL default_value: "true" }
}
"""

# A pool of our own keeps these names apart from the schemas that other libraries register.
_pool = descriptor_pool.DescriptorPool()
_pool.Add(text_format.Parse(_SCHEMA, descriptor_pb2.FileDescriptorProto()))

Model: Any = message_factory.GetMessageClass(_pool.FindMessageTypeByName("Model"))
